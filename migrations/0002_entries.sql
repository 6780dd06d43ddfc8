-- The ledger. Rows are only ever added. JSON is kept as text, since the JSON type would turn 12.50 into 12.5.
CREATE TABLE stockd_entries (
  pool_id          INT UNSIGNED    NOT NULL,
  seq              BIGINT UNSIGNED NOT NULL,
  hash             BINARY(16)      NOT NULL,
  decided_ms       BIGINT          NOT NULL,
  type             VARCHAR(32)     NOT NULL,
  source_topic     VARCHAR(249)    NULL,
  source_partition INT             NULL,
  source_offset    BIGINT          NULL,
  source_ms        BIGINT          NULL,
  movements        MEDIUMTEXT      NULL, -- [[sku, location, quantity, on_hand, reserved, sold]]; NULL is "no items yet"
  reason           VARCHAR(32)     NULL,
  detail           MEDIUMTEXT      NULL, -- an order's shortages, or what a stock change asked for and left
  change_id        VARCHAR(128)    NULL,
  order_id         VARCHAR(128)    NULL,
  version          INT UNSIGNED    NULL,
  status           VARCHAR(32)     NULL,
  previous_status  VARCHAR(32)     NULL,
  expires_ms       BIGINT          NULL,
  customer_id      VARCHAR(128)    NULL,
  metadata         TEXT            NULL,
  payment_id       VARCHAR(128)    NULL,
  payment          TEXT            NULL,
  PRIMARY KEY (pool_id, seq),
  UNIQUE KEY by_order (pool_id, order_id, version),
  KEY by_status (pool_id, status, seq)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
