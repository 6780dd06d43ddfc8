# promtool test rules config/alerts.test.yml
# Each test names every alert that fires, so it also shows that no other does.

rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a pool just inside every limit is quiet
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'up{job="stockd", instance="a"}', values: 1x30 }
      - { series: 'stockd_server_up{pool="eu", instance="a", server="redis"}', values: 1x30 }
      - { series: 'stockd_mode{pool="eu", instance="a", mode="mysql"}', values: 0x30 }
      - { series: 'stockd_epoch{pool="eu", instance="a"}', values: 1+1x30 }
      - { series: 'stockd_lag_events{pool="eu", instance="a", topic="paid"}', values: 10000x30 }
      - { series: 'stockd_lag_events{pool="eu", instance="b", topic="paid"}', values: 10000x30 }
      - { series: 'stockd_lag_oldest_seconds{pool="eu", instance="a", topic="paid"}', values: 59x30 }
      - { series: 'stockd_catching_up{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_expiry_paused_until_seconds{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="4.096"}', values: 0+995x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="8.192"}', values: 0+1000x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="+Inf"}', values: 0+1000x30 }
      - { series: 'stockd_unpublished_results_oldest_seconds{pool="eu", instance="a"}', values: 29x30 }
      - { series: 'stockd_overdue_holds_oldest_seconds{pool="eu", instance="a"}', values: 119x30 }
      - { series: 'stockd_awaiting_orders_oldest_seconds{pool="eu", instance="a"}', values: 599x30 }
      - { series: 'stockd_open_dead_letters{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_unsent_dead_letters_oldest_seconds{pool="eu", instance="a"}', values: 29x30 }
      - { series: 'stockd_overheld_items{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_negative_items{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_long_unshipped_orders{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_excess_shipments_oldest_seconds{pool="eu", instance="a"}', values: 599x30 }
      - { series: 'stockd_blocked{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_redis_memory_bytes{pool="eu", instance="a"}', values: 5000x30 }
      - { series: 'stockd_redis_max_memory_bytes{pool="eu", instance="a"}', values: 0x30 }
    promql_expr_test:
      - expr: &firing count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: a pool beyond every limit
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_epoch{pool="eu", instance="a"}', values: 1+2x30 }
      - { series: 'stockd_lag_events{pool="eu", instance="a", topic="paid"}', values: 6000x30 }
      - { series: 'stockd_lag_events{pool="eu", instance="a", topic="created"}', values: 4001x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="4.096"}', values: 0+900x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="8.192"}', values: 0+1000x30 }
      - { series: 'stockd_event_to_result_seconds_bucket{pool="eu", instance="a", le="+Inf"}', values: 0+1000x30 }
      - { series: 'stockd_unpublished_results_oldest_seconds{pool="eu", instance="a"}', values: 30x30 }
      - { series: 'stockd_overdue_holds_oldest_seconds{pool="eu", instance="a"}', values: 120x30 }
      - { series: 'stockd_awaiting_orders_oldest_seconds{pool="eu", instance="a"}', values: 600x30 }
      - { series: 'stockd_open_dead_letters{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_unsent_dead_letters_oldest_seconds{pool="eu", instance="a"}', values: 30x30 }
      - { series: 'stockd_overheld_items{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_negative_items{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_long_unshipped_orders{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_excess_shipments_oldest_seconds{pool="eu", instance="a"}', values: 600x30 }
      - { series: 'stockd_blocked{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_redis_memory_bytes{pool="eu", instance="a"}', values: 91x30 }
      - { series: 'stockd_redis_max_memory_bytes{pool="eu", instance="a"}', values: 100x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="StockdRedisStateChurning", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdLagging", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdResultsSlow", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdResultsStuck", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdHoldsOverdue", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdPaidButNeverCreated", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdDeadLetters", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdDeadLettersUnsent", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdMoreHeldThanOnHand", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdItemsBelowZero", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdLongUnshipped", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdExcessShipped", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdBlocked", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdRedisNearlyFull", pool="eu"}', value: 1 }

  - name: ten events that have waited long are trouble
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_lag_events{pool="eu", instance="a", topic="paid"}', values: 10x30 }
      - { series: 'stockd_lag_oldest_seconds{pool="eu", instance="a", topic="paid"}', values: 60x30 }
      - { series: 'stockd_catching_up{pool="eu", instance="a"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="StockdEventsWaiting", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdCatchingUp", pool="eu"}', value: 1 }

  - name: a pause explains overdue holds
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_overdue_holds_oldest_seconds{pool="eu", instance="a"}', values: 600x30 }
      - { series: 'stockd_expiry_paused_until_seconds{pool="eu", instance="a"}', values: 7200x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="StockdExpiryPaused", pool="eu"}', value: 1 }

  - name: a fallback is no emergency
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_server_up{pool="eu", instance="a", server="redis"}', values: 0x30 }
      - { series: 'stockd_mode{pool="eu", instance="a", mode="mysql"}', values: 1x30 }
      - { series: 'stockd_mode_pinned{pool="eu", instance="a"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="StockdServerDown", pool="eu"}', value: 1 }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="StockdServerDown", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdDecidingInMysql", pool="eu"}', value: 1 }

  - name: a pool that is pinned to MySQL is quiet
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x30 }
      - { series: 'stockd_mode{pool="eu", instance="a", mode="mysql"}', values: 1x30 }
      - { series: 'stockd_mode_pinned{pool="eu", instance="a"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: one ready worker is enough
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 0x30 }
      - { series: 'stockd_ready{pool="eu", instance="b"}', values: 1x9 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="StockdNotDeciding", pool="eu"}', value: 1 }

  - name: the workers exit, as on a stop
    interval: 1m
    input_series:
      - { series: 'stockd_ready{pool="eu", instance="a"}', values: 1x4 stale }
      - { series: 'up{job="stockd", instance="a"}', values: 1x4 0x25 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="StockdWorkerDown"}', value: 1 }
          - { labels: '{alertname="StockdNotDeciding", pool="eu"}', value: 1 }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="StockdWorkerDown"}', value: 1 }
          - { labels: '{alertname="StockdNotDeciding", pool="eu"}', value: 1 }
          - { labels: '{alertname="StockdNoWorkers"}', value: 1 }
