-- Dead letters that are not yet on their topic.
CREATE TABLE IF NOT EXISTS stockd_unsent_letters (
  pool_id    INT UNSIGNED    NOT NULL,
  letter_id  BIGINT UNSIGNED NOT NULL,
  queued_ms  BIGINT          NOT NULL,
  refused_ms BIGINT          NULL, -- on a pool's first row: when sending last failed, and why
  refusal    TEXT            NULL,
  PRIMARY KEY (pool_id, letter_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
