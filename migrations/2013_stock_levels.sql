CREATE OR REPLACE ALGORITHM = MERGE VIEW stock_levels AS
SELECT
  p.name AS pool, l.sku, l.location, l.on_hand, l.reserved, l.sold,
  GREATEST(l.on_hand - l.reserved, 0) AS available, l.unshipped
FROM stockd_pools p
JOIN stockd_levels l ON l.pool_id = p.id;
