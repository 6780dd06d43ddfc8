-- For an input topic, every record before next_offset has been handled.
-- For the result topic, every result of this pool before next_offset is in the ledger.
CREATE TABLE stockd_positions (
  pool_id      INT UNSIGNED NOT NULL,
  topic        VARCHAR(249) NOT NULL,
  partition_no INT          NOT NULL,
  start_offset BIGINT       NOT NULL,
  next_offset  BIGINT       NOT NULL,
  PRIMARY KEY (pool_id, topic, partition_no)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
