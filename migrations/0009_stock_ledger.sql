CREATE ALGORITHM = MERGE VIEW stock_ledger AS
SELECT
  p.name AS pool,
  e.seq,
  CONVERT(CONCAT(LOWER(HEX(e.hash)), '-', e.seq) USING utf8mb4) COLLATE utf8mb4_0900_bin AS id,
  e.type, e.order_id, e.change_id, e.version, e.status, e.previous_status, e.reason,
  e.customer_id, e.metadata, e.payment_id, e.payment,
  CAST(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL e.decided_ms * 1000 MICROSECOND AS DATETIME(3)) AS decided_at,
  CAST(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL e.expires_ms * 1000 MICROSECOND AS DATETIME(3)) AS expires_at,
  e.source_topic, e.source_partition, e.source_offset
FROM stockd_pools p
JOIN stockd_entries e ON e.pool_id = p.id;
