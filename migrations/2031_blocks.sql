-- What each 1,024 entries are about, so that a look-up can pass over most of them. The leader fills it behind the ledger.
-- A list has two bytes of the hash of each id: enough to rule a block out, and too few to tell who a customer was.
CREATE TABLE IF NOT EXISTS stockd_blocks (
  pool_id      INT UNSIGNED    NOT NULL,
  block        BIGINT UNSIGNED NOT NULL, -- seq DIV 1024
  earliest_ms  BIGINT          NOT NULL,
  latest_ms    BIGINT          NOT NULL,
  customers    MEDIUMBLOB      NOT NULL,
  held_skus    MEDIUMBLOB      NOT NULL,
  changed_skus MEDIUMBLOB      NOT NULL,
  PRIMARY KEY (pool_id, block)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
