-- Finds orders by status, and holds by deadline, by marking each order's latest entry.
-- A row stands for up to 64 entries, since MySQL's cost is by the row: bit n of members is the entry 64 * block + n.
CREATE TABLE stockd_statuses (
  pool_id INT UNSIGNED    NOT NULL,
  block   BIGINT UNSIGNED NOT NULL,
  status  VARCHAR(32)     NOT NULL,
  due_ms  BIGINT          NOT NULL, -- a hold's deadline, when an early payment was decided, or else 0
  members BIGINT UNSIGNED NOT NULL, -- never 0
  PRIMARY KEY (pool_id, block, status, due_ms),
  KEY by_due (pool_id, status, due_ms, block)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
