-- The table's on_hand is below 0 only while a delivery that recover could not restore waits to be read again.
CREATE ALGORITHM = MERGE VIEW stock_levels AS
SELECT
  p.name AS pool, l.sku, l.location, GREATEST(l.on_hand, 0) AS on_hand, l.reserved, l.sold,
  GREATEST(l.on_hand - l.reserved, 0) AS available
FROM stockd_pools p
JOIN stockd_levels l ON l.pool_id = p.id;
