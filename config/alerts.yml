# Prometheus alert rules for stockd. Every worker reports its whole pool, so the rules take the worst of them.
# The first rule expects the scrape job to be named "stockd". Test changes with: promtool test rules config/alerts.test.yml

groups:
  - name: stockd
    rules:
      - alert: StockdWorkerDown
        expr: up{job="stockd"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer. Its last log line says why it ended."

      # A worker exits when its pool stops, so the pool is remembered from the last hour's scrapes.
      - alert: StockdNotDeciding
        expr: max by (pool) (present_over_time(stockd_ready[1h])) unless max by (pool) (stockd_ready) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No worker of pool {{ $labels.pool }} can decide. Run stockd status."

      - alert: StockdNoWorkers
        expr: absent(stockd_ready)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No stockd worker is being scraped. Run stockd status."

      - alert: StockdBlocked
        expr: max by (pool) (stockd_blocked) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A lock in MySQL, or a failure that keeps coming, holds up pool {{ $labels.pool }}. Run stockd status."

      - alert: StockdServerDown
        expr: min by (pool, server) (stockd_server_up) == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "A worker of pool {{ $labels.pool }} cannot use {{ $labels.server }}. Run stockd doctor."

      - alert: StockdDecidingInMysql
        expr: max by (pool) (stockd_mode{mode="mysql"}) == 1 unless max by (pool) (stockd_mode_pinned) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has fallen back to MySQL, which is slower. Run stockd status."

      - alert: StockdRedisStateChurning
        expr: max by (pool) (delta(stockd_epoch[10m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} keeps discarding Redis's state. Look for evictions or failovers."

      - alert: StockdLagging
        expr: sum by (pool) (max by (pool, topic) (stockd_lag_events)) > 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} events wait for pool {{ $labels.pool }}."

      - alert: StockdEventsWaiting
        expr: max by (pool) (stockd_lag_oldest_seconds) >= 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "An event has waited {{ $value | humanizeDuration }} for pool {{ $labels.pool }}. Run stockd status."

      - alert: StockdCatchingUp
        expr: max by (pool) (stockd_catching_up) == 1
        for: 2m
        labels: { severity: info }
        annotations:
          summary: "Pool {{ $labels.pool }} is catching up with a backlog, in time order."

      - alert: StockdExpiryPaused
        expr: max by (pool) (stockd_expiry_paused_until_seconds) > 0
        labels: { severity: info }
        annotations:
          summary: "The timer of pool {{ $labels.pool }} is paused until {{ $value | humanizeTimestamp }}."

      - alert: StockdResultsSlow
        expr: histogram_quantile(0.99, sum by (pool, le) (rate(stockd_event_to_result_seconds_bucket[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "In pool {{ $labels.pool }}, over 1% of results take more than 5 seconds."

      - alert: StockdResultsStuck
        expr: max by (pool) (stockd_unpublished_results_oldest_seconds) >= 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} is not publishing its results. Run stockd doctor."

      - alert: StockdHoldsOverdue
        expr: >
          max by (pool) (stockd_overdue_holds_oldest_seconds) >= 120
          unless max by (pool) (stockd_expiry_paused_until_seconds) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Holds in pool {{ $labels.pool }} are not expiring. Look for lag, dead letters or an open transaction."

      - alert: StockdPaidButNeverCreated
        expr: max by (pool) (stockd_awaiting_orders_oldest_seconds) >= 600
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has payments with no order. Run stockd order list --status awaiting_order."

      - alert: StockdDeadLetters
        expr: max by (pool) (stockd_open_dead_letters) > 0
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has {{ $value }} open dead letters. Run stockd dlq list."

      - alert: StockdDeadLettersUnsent
        expr: max by (pool) (stockd_unsent_dead_letters_oldest_seconds) >= 30
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The dead letters of pool {{ $labels.pool }} do not reach their topic. Run stockd status."

      - alert: StockdMoreHeldThanOnHand
        expr: max by (pool) (stockd_overheld_items) > 0
        labels: { severity: warning }
        annotations:
          summary: "In pool {{ $labels.pool }}, {{ $value }} items have more held than on hand. Run stockd status."

      - alert: StockdItemsBelowZero
        expr: max by (pool) (stockd_negative_items) > 0
        labels: { severity: warning }
        annotations:
          summary: "In pool {{ $labels.pool }}, {{ $value }} items have more sold than the shelf has. Run stockd status."

      - alert: StockdLongUnshipped
        expr: max by (pool) (stockd_long_unshipped_orders) > 0
        labels: { severity: warning }
        annotations:
          summary: "In pool {{ $labels.pool }}, {{ $value }} sold orders have long been unshipped. Run stockd status."

      - alert: StockdExcessShipped
        expr: max by (pool) (stockd_excess_shipments_oldest_seconds) >= 600
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} has shipments that their orders do not cover. Run stockd order list --excess."

      - alert: StockdRedisNearlyFull
        expr: max by (pool) (stockd_redis_memory_bytes / (stockd_redis_max_memory_bytes > 0)) > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The Redis of pool {{ $labels.pool }} is at {{ $value | humanizePercentage }} of maxmemory."
