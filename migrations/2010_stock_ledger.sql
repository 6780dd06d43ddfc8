-- A field of facts is cut out only for a query that uses it.
-- Format 2 puts an object before the movements, as field 15. In an older row that field is a list, which has no keys.
CREATE OR REPLACE ALGORITHM = MERGE VIEW stock_ledger AS
SELECT
  p.name AS pool,
  e.seq,
  CONVERT(CONCAT(LOWER(HEX(e.hash)), '-', e.seq) USING utf8mb4) COLLATE utf8mb4_0900_bin AS id,
  CAST(SUBSTRING_INDEX(e.facts, x'1f', 1) AS CHAR(32) CHARSET utf8mb4) COLLATE utf8mb4_0900_bin AS type,
  e.order_id,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 9), x'1f', -1), '') AS CHAR(128) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS change_id,
  e.version,
  e.status,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 2), x'1f', -1), '') AS CHAR(32) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS previous_status,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 3), x'1f', -1), '') AS CHAR(32) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS reason,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 10), x'1f', -1), '') AS CHAR(128) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS customer_id,
  CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 12), x'1f', -1), '') USING utf8mb4)
    COLLATE utf8mb4_0900_bin AS metadata,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 11), x'1f', -1), '') AS CHAR(128) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS payment_id,
  CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 13), x'1f', -1), '') USING utf8mb4)
    COLLATE utf8mb4_0900_bin AS payment,
  CAST(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL e.decided_ms * 1000 MICROSECOND AS DATETIME(3)) AS decided_at,
  CAST(TIMESTAMP '1970-01-01 00:00:00'
    + INTERVAL CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 4), x'1f', -1), '') AS SIGNED) * 1000 MICROSECOND
    AS DATETIME(3)) AS expires_at,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 5), x'1f', -1), '') AS CHAR(249) CHARSET utf8mb4)
    COLLATE utf8mb4_0900_bin AS source_topic,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 6), x'1f', -1), '') AS SIGNED) AS source_partition,
  CAST(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 7), x'1f', -1), '') AS SIGNED) AS source_offset,
  IF(e.order_id IS NULL, NULL, COALESCE(CAST(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.revision'
  ) AS SIGNED), 0)) AS revision,
  JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.operation'
  )) COLLATE utf8mb4_0900_bin AS operation,
  IF(e.order_id IS NULL, NULL, COALESCE(JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.excess'
  )), '[]')) COLLATE utf8mb4_0900_bin AS excess,
  CAST(JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.upstream_reason'
  )) AS CHAR(500) CHARSET utf8mb4) COLLATE utf8mb4_0900_bin AS upstream_reason,
  JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.limit'
  )) COLLATE utf8mb4_0900_bin AS `limit`,
  JSON_UNQUOTE(JSON_EXTRACT(
    CONVERT(NULLIF(SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', 15), x'1f', -1), '') USING utf8mb4), '$.orders'
  )) COLLATE utf8mb4_0900_bin AS orders
FROM stockd_pools p
JOIN stockd_entries e ON e.pool_id = p.id;
