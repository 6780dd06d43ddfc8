-- Finds a stock change's entry. As an index on the ledger, it would cost every order a write.
CREATE TABLE stockd_changes (
  pool_id   INT UNSIGNED    NOT NULL,
  change_id VARCHAR(128)    NOT NULL,
  seq       BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (pool_id, change_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
