-- Orders whose latest entry is reserved or awaiting_order.
CREATE TABLE stockd_open_orders (
  pool_id  INT UNSIGNED    NOT NULL,
  order_id VARCHAR(128)    NOT NULL,
  status   VARCHAR(32)     NOT NULL,
  due_ms   BIGINT          NOT NULL, -- a hold's deadline, or when an early payment was decided
  seq      BIGINT UNSIGNED NOT NULL,
  PRIMARY KEY (pool_id, order_id),
  KEY by_due (pool_id, status, due_ms)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
