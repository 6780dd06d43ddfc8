-- The sum of the ledger's movements.
CREATE TABLE stockd_levels (
  pool_id  INT UNSIGNED    NOT NULL,
  sku      VARCHAR(128)    NOT NULL,
  location VARCHAR(128)    NOT NULL,
  on_hand  BIGINT          NOT NULL,
  reserved BIGINT          NOT NULL,
  sold     BIGINT          NOT NULL,
  seq      BIGINT UNSIGNED NOT NULL, -- of the last entry that moved it, or a later one of the same commit
  PRIMARY KEY (pool_id, sku, location)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
