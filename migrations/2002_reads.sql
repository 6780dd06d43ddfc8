-- When each input partition last had nothing unhandled. No record has waited longer, whatever its timestamp says.
CREATE TABLE IF NOT EXISTS stockd_reads (
  pool_id      INT UNSIGNED NOT NULL,
  topic        VARCHAR(249) NOT NULL,
  partition_no INT          NOT NULL,
  read_ms      BIGINT       NOT NULL,
  PRIMARY KEY (pool_id, topic, partition_no)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
