-- What a pool's workers tell each other. No transaction spans a round trip here, so a frozen worker locks nothing.
CREATE TABLE stockd_progress (
  pool_id         INT UNSIGNED    NOT NULL PRIMARY KEY,
  published_seq   BIGINT UNSIGNED NOT NULL DEFAULT 0,
  turn_holder     BINARY(16)      NULL,
  turn_until_ms   BIGINT          NOT NULL DEFAULT 0,
  kafka_seen_ms   BIGINT          NOT NULL,
  expiry_from_ms  BIGINT          NOT NULL DEFAULT 0,
  redis_failed_ms BIGINT          NOT NULL DEFAULT 0
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
