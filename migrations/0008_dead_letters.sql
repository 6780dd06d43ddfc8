-- A copy of each dead letter, which outlasts the topic's retention and knows whether it has been dealt with.
CREATE TABLE stockd_dead_letters (
  id               BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  pool_id          INT UNSIGNED    NOT NULL,
  state            VARCHAR(16)     NOT NULL DEFAULT 'open', -- or redriven, acknowledged
  recorded_ms      BIGINT          NOT NULL,
  code             VARCHAR(32)     NOT NULL,
  message          VARCHAR(1000)   NOT NULL,
  order_id         VARCHAR(128)    NULL,
  source_topic     VARCHAR(249)    NOT NULL,
  source_partition INT             NOT NULL,
  source_offset    BIGINT          NOT NULL,
  source_ms        BIGINT          NULL,
  truncated        BOOLEAN         NOT NULL,
  record_key       MEDIUMBLOB      NULL,
  record_value     MEDIUMBLOB      NULL,
  record_headers   MEDIUMTEXT      NOT NULL,                -- [[name, [byte, ...] or null]]
  UNIQUE KEY by_source (pool_id, source_topic, source_partition, source_offset, source_ms), -- a topic may be made anew
  KEY by_state (pool_id, state, id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
