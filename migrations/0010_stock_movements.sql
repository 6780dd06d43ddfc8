CREATE ALGORITHM = MERGE VIEW stock_movements AS
SELECT
  p.name AS pool, e.seq, e.order_id,
  m.sku COLLATE utf8mb4_0900_bin AS sku,
  m.location COLLATE utf8mb4_0900_bin AS location,
  m.quantity, m.on_hand_delta, m.reserved_delta, m.sold_delta
FROM stockd_pools p
JOIN stockd_entries e ON e.pool_id = p.id
JOIN JSON_TABLE(CONVERT(NULLIF(SUBSTRING_INDEX(e.facts, x'1f', -1), '') USING utf8mb4), '$[*]' COLUMNS (
  sku            VARCHAR(128) CHARACTER SET utf8mb4 PATH '$[0]',
  location       VARCHAR(128) CHARACTER SET utf8mb4 PATH '$[1]',
  quantity       BIGINT PATH '$[2]',
  on_hand_delta  BIGINT PATH '$[3]',
  reserved_delta BIGINT PATH '$[4]',
  sold_delta     BIGINT PATH '$[5]'
)) m;
