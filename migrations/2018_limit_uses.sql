-- The sum of the limit_deltas of the ledger's entries that have a customer.
CREATE TABLE IF NOT EXISTS stockd_limit_uses (
  pool_id     INT UNSIGNED NOT NULL,
  customer_id VARCHAR(128) NOT NULL,
  name        VARCHAR(128) NOT NULL,
  used        BIGINT       NOT NULL,
  PRIMARY KEY (pool_id, customer_id, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
