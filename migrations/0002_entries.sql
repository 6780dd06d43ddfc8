-- The ledger. Rows are only ever added. Every column slows every insert, so most fields are packed in facts.
CREATE TABLE stockd_entries (
  pool_id    INT UNSIGNED    NOT NULL,
  seq        BIGINT UNSIGNED NOT NULL,
  hash       BINARY(16)      NOT NULL,
  decided_ms BIGINT          NOT NULL,
  order_id   VARCHAR(128)    NULL,
  version    INT UNSIGNED    NULL,
  status     VARCHAR(32)     NULL,
  -- UTF-8 fields with the byte 1F between them, which no id and no JSON can hold. An absent field is empty.
  --    1 type    2 previous status    3 reason    4 deadline    5 to 8 source topic, partition, offset and time
  --    9 change id    10 customer id    11 payment id    12 metadata    13 payment
  --   14 shortages, as [[line number, available]]; or a change's [whether it sets, amount, expected, on_hand after]
  --   15 [[sku, location, quantity, and the deltas of on_hand, reserved and sold]]; absent is "no items yet"
  facts      MEDIUMBLOB      NOT NULL,
  PRIMARY KEY (pool_id, seq),
  UNIQUE KEY by_order (pool_id, order_id, version)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
