-- What keeps failing for a pool's workers, for status. A row counts only while a worker keeps renewing it.
CREATE TABLE IF NOT EXISTS stockd_troubles (
  pool_id  INT UNSIGNED NOT NULL,
  subject  VARCHAR(64)  NOT NULL, -- a server, or a job
  kind     VARCHAR(16)  NOT NULL, -- outage, lock or fault
  cause    MEDIUMTEXT   NOT NULL,
  until_ms BIGINT       NOT NULL,
  PRIMARY KEY (pool_id, subject)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
