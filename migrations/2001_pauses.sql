-- Format 2 starts here: a migration's thousands are its format.
-- A pool has a row once its timer has been paused.
CREATE TABLE IF NOT EXISTS stockd_pauses (
  pool_id  INT UNSIGNED NOT NULL PRIMARY KEY,
  until_ms BIGINT       NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
