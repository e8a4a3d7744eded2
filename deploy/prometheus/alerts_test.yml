# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'up{job="latentd"}', values: 1x120}
      - {series: 'latentd_store_up', values: 1x120}
      - {series: 'latentd_http_request_duration_seconds_count{code="200"}', values: 0+6000x120}
      - {series: 'latentd_http_request_duration_seconds_count{code="503"}', values: 0+1x120}
      - {series: 'latentd_http_request_duration_seconds_count{code="429"}', values: 0+1x120}
      - {series: 'latentd_jobs{status="queued"}', values: 5x120}
      - {series: 'latentd_jobs{status="running"}', values: 2x120}
      - {series: 'latentd_fit_failures_total', values: 3x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: all is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="latentd"}', values: 0x120}
      - {series: 'latentd_store_up', values: 0x120}
      - {series: 'latentd_http_request_duration_seconds_count{code="503"}', values: 0+60x120}
      - {series: 'latentd_http_request_duration_seconds_count{code="429"}', values: 0+60x120}
      - {series: 'latentd_jobs{status="queued"}', values: 5x120}
      - {series: 'latentd_jobs{status="running"}', values: 0x120}
      - {series: 'latentd_fit_failures_total', values: 0+1x120}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 2h
        exp_samples: [{labels: "{}", value: 6}]

  - name: a worker leaves DNS
    interval: 1m
    input_series:
      - {series: 'up{job="latentd", instance="api"}', values: 1x120}
      - {series: 'up{job="latentd", instance="worker"}', values: 1x30 stale}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="LatentdReplicaMissing", alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="LatentdReplicaMissing", alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{job="latentd"}', value: 1}
      - expr: count by (job) (ALERTS{alertname="LatentdReplicaMissing", alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{job="latentd"}', value: 1}

  - name: a rolling update changes the address of a worker
    interval: 1m
    input_series:
      - {series: 'up{job="latentd", instance="api"}', values: 1x60}
      - {series: 'up{job="latentd", instance="old"}', values: 1x30 stale}
      - {series: 'up{job="latentd", instance="new"}', values: _x25 1x35}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="LatentdReplicaMissing", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="LatentdReplicaMissing", alertstate="firing"})
        eval_time: 1h
        exp_samples: []

  - name: the failure counter is 1 at the first scrape
    interval: 1m
    input_series:
      - {series: 'latentd_fit_failures_total{instance="worker"}', values: _x30 1x30}
      - {series: 'process_start_time_seconds{instance="worker"}', values: _x30 1790x30}
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: the failure counter is 1 before and after a restart
    interval: 1m
    input_series:
      - {series: 'latentd_fit_failures_total{instance="worker"}', values: 1x60}
      - {series: 'process_start_time_seconds{instance="worker"}', values: 0x29 1790x30}
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{severity="warning"}', value: 1}
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: scrapes fail after an old fit failure
    interval: 1m
    input_series:
      - {series: 'latentd_fit_failures_total{instance="worker"}', values: 1x29 stale _x10 1x30}
      - {series: 'process_start_time_seconds{instance="worker"}', values: 0x29 stale _x10 0x30}
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 42m
        exp_samples: []
      - expr: count by (severity) (ALERTS{alertname="LatentdFitsFailing", alertstate="firing"})
        eval_time: 50m
        exp_samples: []
