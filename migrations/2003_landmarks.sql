-- Which log each position is in. An offset alone does not say: a topic may be made anew, or cut short and grow again.
CREATE TABLE IF NOT EXISTS stockd_landmarks (
  pool_id       INT UNSIGNED NOT NULL,
  topic         VARCHAR(249) NOT NULL,
  partition_no  INT          NOT NULL,
  topic_id      BINARY(16)   NULL,                -- Kafka's, if it has such ids
  record_offset BIGINT       NOT NULL DEFAULT -1, -- the last record that was handled
  record_digest BINARY(16)   NULL,                -- see Record::landmark
  PRIMARY KEY (pool_id, topic, partition_no)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
