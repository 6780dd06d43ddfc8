-- Looking for any later version reads the order's whole history, so that is left for an entry with no successor: the
-- latest, or one before a gap that recover could not fill.
-- Without FORCE INDEX, MySQL would read all the ledger for each order while its statistics are those of a smaller one.
CREATE OR REPLACE ALGORITHM = MERGE VIEW stock_orders AS
SELECT
  p.name AS pool, e.order_id, e.status, e.version, e.seq,
  COALESCE(CAST(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.revision'
  ) AS SIGNED), 0) AS revision
FROM stockd_pools p
JOIN stockd_entries e ON e.pool_id = p.id
LEFT JOIN stockd_entries successor FORCE INDEX (by_order)
  ON successor.pool_id = e.pool_id AND successor.order_id = e.order_id AND successor.version = e.version + 1
LEFT JOIN stockd_entries later FORCE INDEX (by_order)
  ON successor.seq IS NULL AND later.pool_id = e.pool_id AND later.order_id = e.order_id AND later.version > e.version
WHERE e.order_id IS NOT NULL AND successor.seq IS NULL AND later.seq IS NULL;
