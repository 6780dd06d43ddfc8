-- While the statistics are those of a smaller ledger, MySQL would otherwise read all of it for each order.
CREATE ALGORITHM = MERGE VIEW stock_orders AS
SELECT p.name AS pool, e.order_id, e.status, e.version, e.seq
FROM stockd_pools p
JOIN stockd_entries e ON e.pool_id = p.id
LEFT JOIN stockd_entries later FORCE INDEX (by_order)
  ON later.pool_id = e.pool_id AND later.order_id = e.order_id AND later.version > e.version
WHERE e.order_id IS NOT NULL AND later.seq IS NULL;
