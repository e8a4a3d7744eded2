# promtool test rules monitor_alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a short outage of a receiver, a current source and a few late observations
    interval: 1m
    input_series:
      - {series: 'up{job="latentd"}', values: 1x60}
      - {series: 'latentd_notifications_total{monitor="a", destination="webhook", result="failed"}', values: 0x10 12 24 36x48}
      - {series: 'latentd_source_due_time_seconds{monitor="a"}', values: 30+60x60}
      - {series: 'latentd_monitor_observations_total{monitor="a", result="accepted"}', values: 0+100x60}
      - {series: 'latentd_monitor_observations_total{monitor="a", result="late"}', values: 0+1x60}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: a receiver is down, a source is stalled and observations are late
    interval: 1m
    input_series:
      - {series: 'up{job="latentd"}', values: 1x60}
      - {series: 'latentd_notifications_total{monitor="a", destination="webhook", result="failed"}', values: 0+12x60}
      - {series: 'latentd_source_due_time_seconds{monitor="b"}', values: 30x60}
      - {series: 'latentd_monitor_observations_total{monitor="c", result="accepted"}', values: 0+100x60}
      - {series: 'latentd_monitor_observations_total{monitor="c", result="late"}', values: 0+50x60}
    promql_expr_test:
      - expr: group by (alertname, destination, monitor) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LatentdNotificationsFailing", destination="webhook"}', value: 1}
          - {labels: '{alertname="LatentdSourceBehind", monitor="b"}', value: 1}
          - {labels: '{alertname="LatentdObservationsLate", monitor="c"}', value: 1}
