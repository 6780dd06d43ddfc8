-- The orders that a stock.erased names.
CREATE TABLE IF NOT EXISTS stockd_erased_orders (
  pool_id  INT UNSIGNED NOT NULL,
  order_id VARCHAR(128) NOT NULL,
  PRIMARY KEY (pool_id, order_id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
