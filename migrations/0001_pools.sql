-- Whoever adds to a pool's ledger holds this row's lock. Times in all tables are milliseconds since 1970.
CREATE TABLE stockd_pools (
  id           INT UNSIGNED    NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name         VARCHAR(64)     NOT NULL UNIQUE,
  identity     BINARY(16)      NOT NULL,           -- random; part of the Redis key
  start_ms     BIGINT          NULL,               -- where a topic that is added later starts; NULL is its beginning
  epoch        BIGINT UNSIGNED NOT NULL DEFAULT 1,
  head_seq     BIGINT UNSIGNED NOT NULL DEFAULT 0,
  head_hash    BINARY(16)      NOT NULL,
  first_hash   BINARY(16)      NOT NULL,           -- the hash at seq 0
  open_holds   BIGINT          NOT NULL DEFAULT 0, -- only for status: counting a million takes over a second
  mode         VARCHAR(16)     NOT NULL DEFAULT 'redis',
  pinned       BOOLEAN         NOT NULL DEFAULT FALSE,
  stop_reason  TEXT            NULL,               -- set until an operator has run recover
  stop_seq     BIGINT UNSIGNED NOT NULL DEFAULT 0  -- the furthest entry known to have been lost
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
