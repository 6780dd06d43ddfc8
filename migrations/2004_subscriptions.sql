-- The names in Kafka that each pool was last set up or led with, so that two pools cannot share them unnoticed.
CREATE TABLE IF NOT EXISTS stockd_subscriptions (
  pool_id     INT UNSIGNED NOT NULL PRIMARY KEY,
  cluster_id  TEXT         NULL,
  kafka_group TEXT         NOT NULL,
  topics      MEDIUMTEXT   NOT NULL -- a JSON list of the input topics and the result topic
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;
