# Servers for development, on loopback only. `scripts/services up` uses this file when there is a Docker engine.
# `docker compose --profile worker up` adds a worker, with its status page at http://127.0.0.1:9464/.

x-worker: &worker
  profiles: [worker]
  build: .
  environment:
    STOCKD_KAFKA__BROKERS: kafka:9092
    STOCKD_REDIS__URL: redis://redis:6379
    STOCKD_MYSQL__URL: mysql://root:local-only@mysql:3306/stockd
    STOCKD_HTTP__LISTEN: 0.0.0.0:9464
    STOCKD_HTTP__ALLOW_UNAUTHENTICATED: "true"

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:${KAFKA_PORT:-19470}:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,OUTSIDE://:9094
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,OUTSIDE://127.0.0.1:${KAFKA_PORT:-19470}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 2
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 2
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      # The tool starts a JVM, so it runs only until it has succeeded once. /dev/shm is emptied at each start.
      test: >-
        test -e /dev/shm/ready ||
        { /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list && touch /dev/shm/ready; }
      interval: 2s
      timeout: 20s
      retries: 60

  redis:
    image: redis:8.8
    command: [redis-server, --save, ""]
    ports: ["127.0.0.1:${REDIS_PORT:-19471}:6379"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  mysql:
    image: mysql:8.4
    command:
      - --log-bin=binlog
      - --sync-binlog=1
      - --innodb-flush-log-at-trx-commit=1
      - --binlog-expire-logs-seconds=3600
      - --innodb-buffer-pool-size=2G
      - --innodb-log-writer-threads=OFF
      - --innodb-redo-log-capacity=2G
      - --max-connections=1000
    ports: ["127.0.0.1:${MYSQL_PORT:-19472}:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    environment:
      MYSQL_ROOT_PASSWORD: local-only
      MYSQL_DATABASE: stockd
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --password=local-only]
      interval: 2s
      retries: 90

  init:
    <<: *worker
    command: [init, --start, earliest]
    depends_on:
      kafka: { condition: service_healthy }
      redis: { condition: service_healthy }
      mysql: { condition: service_healthy }

  worker:
    <<: *worker
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      init: { condition: service_completed_successfully }

volumes:
  kafka:
  mysql:
