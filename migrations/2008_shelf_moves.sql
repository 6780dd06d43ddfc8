-- What the last two days' entries did to each item's shelf, for dated counts. It stays empty without tracking.
CREATE TABLE IF NOT EXISTS stockd_shelf_moves (
  pool_id  INT UNSIGNED    NOT NULL,
  sku      VARCHAR(128)    NOT NULL,
  location VARCHAR(128)    NOT NULL,
  time_ms  BIGINT          NOT NULL,
  seq      BIGINT UNSIGNED NOT NULL,
  units    BIGINT          NOT NULL,
  is_reset BOOLEAN         NOT NULL, -- a set or a count
  PRIMARY KEY (pool_id, sku, location, time_ms, seq),
  KEY by_time (pool_id, time_ms)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
