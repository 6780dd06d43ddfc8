-- The last entry that stockd_shelf_moves takes in.
CREATE TABLE IF NOT EXISTS stockd_shelf_cursors (
  pool_id INT UNSIGNED    NOT NULL PRIMARY KEY,
  seq     BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
