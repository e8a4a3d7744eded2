# promtool test rules model_alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: healthy models never alert
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="fast"}', values: 0+1000x150}
      - {series: 'latentd_anomalies_total{model="fast"}', values: 0+19x150}
      - {series: 'latentd_expected_anomalies_total{model="fast"}', values: 0+10x150}
      - {series: 'latentd_p_value_sum{model="fast"}', values: 0+480x150}
      - {series: 'latentd_p_value_count{model="discrete"}', values: 0+100x150}
      - {series: 'latentd_anomalies_total{model="discrete"}', values: 0x150}
      - {series: 'latentd_expected_anomalies_total{model="discrete"}', values: 0+1x150}
      - {series: 'latentd_p_value_sum{model="discrete"}', values: 0+93x150}
      - {series: 'latentd_p_value_count{model="high-rate"}', values: 0+100x150}
      - {series: 'latentd_anomalies_total{model="high-rate"}', values: 0+10x150}
      - {series: 'latentd_expected_anomalies_total{model="high-rate"}', values: 0+10x150}
      - {series: 'latentd_p_value_sum{model="high-rate"}', values: 0+50x150}
      - {series: 'latentd_p_value_count{model="slow"}', values: 0+1x150}
      - {series: 'latentd_anomalies_total{model="slow"}', values: 0x20 1+1x2 3x127}
      - {series: 'latentd_expected_anomalies_total{model="slow"}', values: 0+0.01x150}
      - {series: 'latentd_p_value_sum{model="slow"}', values: 0+0.5x150}
      - {series: 'latentd_p_value_count{model="windowed"}', values: 0+1x150}
      - {series: 'latentd_anomalies_total{model="windowed"}', values: 0x20 1+1x11 12x118}
      - {series: 'latentd_expected_anomalies_total{model="windowed"}', values: 0+0.01x150}
      - {series: 'latentd_p_value_sum{model="windowed"}', values: 0+0.45x150}
      - {series: 'latentd_scoring_window_rows{model="windowed"}', values: 10x150}
      - {series: 'latentd_p_value_count{model="one-row"}', values: 1x150}
      - {series: 'latentd_anomalies_total{model="one-row"}', values: 1x150}
      - {series: 'latentd_expected_anomalies_total{model="one-row"}', values: 0.01x150}
      - {series: 'latentd_p_value_sum{model="one-row"}', values: 0.001x150}
      - {series: 'latentd_p_value_count{model="idle"}', values: 0x150}
      - {series: 'latentd_anomalies_total{model="idle"}', values: 0x150}
      - {series: 'latentd_expected_anomalies_total{model="idle"}', values: 0x150}
      - {series: 'latentd_p_value_sum{model="idle"}', values: 0x150}
      - {series: 'latentd_scored_sequences_total{model="sessions"}', values: 0+100x150}
      - {series: 'latentd_anomalous_sequences_total{model="sessions"}', values: 0+1x150}
      - {series: 'latentd_expected_anomalous_sequences_total{model="sessions"}', values: 0+1x150}
    promql_expr_test:
      - expr: count_over_time(ALERTS{model!=""}[150m])
        eval_time: 150m
        exp_samples: []

  - name: a fault from minute 30 to minute 60
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="fast"}', values: 0+100x200}
      - {series: 'latentd_anomalies_total{model="fast"}', values: 0+1x30 40+10x29 331+1x139}
      - {series: 'latentd_expected_anomalies_total{model="fast"}', values: 0+1x200}
      - {series: 'latentd_p_value_count{model="low-rate"}', values: 0+10000x200}
      - {series: 'latentd_anomalies_total{model="low-rate"}', values: 0+1x30 50+20x29 631+1x139}
      - {series: 'latentd_expected_anomalies_total{model="low-rate"}', values: 0+1x200}
      - {series: 'latentd_p_value_count{model="slow"}', values: 0+1x200}
      - {series: 'latentd_anomalies_total{model="slow"}', values: 0x30 1+1x29 30x139}
      - {series: 'latentd_expected_anomalies_total{model="slow"}', values: 0+0.01x200}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{model="fast"}', value: 1}
          - {labels: '{model="low-rate"}', value: 1}
          - {labels: '{model="slow"}', value: 1}
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{model="slow"}', value: 1}
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 200m
        exp_samples: []

  - name: a fault in a model with a window
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="windowed"}', values: 0+1x90}
      - {series: 'latentd_anomalies_total{model="windowed"}', values: 0+1x90}
      - {series: 'latentd_expected_anomalies_total{model="windowed"}', values: 0+0.01x90}
      - {series: 'latentd_scoring_window_rows{model="windowed"}', values: 10x90}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{model="windowed"}', value: 1}

  - name: one row an hour
    interval: 5m
    input_series:
      - {series: 'latentd_p_value_count{model="hourly"}', values: 1x11 2x11 3x11 4x11 5x11}
      - {series: 'latentd_anomalies_total{model="hourly"}', values: 1x11 2x11 3x11 4x11 5x11}
      - {series: 'latentd_expected_anomalies_total{model="hourly"}', values: 0.01x11 0.02x11 0.03x11 0.04x11 0.05x11}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 3h
        exp_samples: []
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 245m
        exp_samples:
          - {labels: '{model="hourly"}', value: 1}

  - name: the first batch after a start or a restart
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="new"}', values: _x20 500x20}
      - {series: 'latentd_anomalies_total{model="new"}', values: _x20 200x20}
      - {series: 'latentd_expected_anomalies_total{model="new"}', values: _x20 5x20}
      - {series: 'latentd_scoring_start_time_seconds{model="new"}', values: _x20 1190x20}
      - {series: 'latentd_p_value_count{model="restarted"}', values: 500x19 1000x20}
      - {series: 'latentd_anomalies_total{model="restarted"}', values: 200x19 200x20}
      - {series: 'latentd_expected_anomalies_total{model="restarted"}', values: 5x19 10x20}
      - {series: 'latentd_scoring_start_time_seconds{model="restarted"}', values: 0x19 1190x20}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{model="restarted"}', value: 1}
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - {labels: '{model="new"}', value: 1}
          - {labels: '{model="restarted"}', value: 1}
      - expr: model:latentd_results:increase{model="restarted", counter="anomalous", range="15m"} + 0
        eval_time: 21m
        exp_samples: [{labels: '{model="restarted", unit="rows", counter="anomalous", range="15m"}', value: 200}]

  - name: failed scrapes do not count old anomalies again
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="pump"}', values: 0+100x39 stale _x9 5000+100x10}
      - {series: 'latentd_anomalies_total{model="pump"}', values: 0 500x38 stale _x9 500x10}
      - {series: 'latentd_expected_anomalies_total{model="pump"}', values: 0+1x39 stale _x9 50+1x10}
      - {series: 'latentd_scoring_start_time_seconds{model="pump"}', values: 0x39 stale _x9 0x10}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{model="pump"}', value: 1}
      - expr: count by (model) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 52m
        exp_samples: []

  - name: anomalous sequences among normal rows
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="sessions"}', values: 0+2000x20}
      - {series: 'latentd_anomalies_total{model="sessions"}', values: 0+20x20}
      - {series: 'latentd_expected_anomalies_total{model="sessions"}', values: 0+20x20}
      - {series: 'latentd_scored_sequences_total{model="sessions"}', values: 0+20x20}
      - {series: 'latentd_anomalous_sequences_total{model="sessions"}', values: 0+10x20}
      - {series: 'latentd_expected_anomalous_sequences_total{model="sessions"}', values: 0+0.2x20}
    promql_expr_test:
      - expr: count by (model, unit) (ALERTS{alertname="LatentdAnomalyRateHigh", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{model="sessions", unit="sequences"}', value: 1}

  - name: drift
    interval: 1m
    input_series:
      - {series: 'latentd_p_value_count{model="fast"}', values: 0+100x90}
      - {series: 'latentd_anomalies_total{model="fast"}', values: 0+1x90}
      - {series: 'latentd_expected_anomalies_total{model="fast"}', values: 0+1x90}
      - {series: 'latentd_p_value_sum{model="fast"}', values: 0+25x90}
      - {series: 'latentd_p_value_count{model="slow"}', values: 0+1x90}
      - {series: 'latentd_anomalies_total{model="slow"}', values: 0x90}
      - {series: 'latentd_expected_anomalies_total{model="slow"}', values: 0+0.01x90}
      - {series: 'latentd_p_value_sum{model="slow"}', values: 0+0.1x90}
    promql_expr_test:
      - expr: count by (model) (ALERTS{alertname="LatentdDrift", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (model) (ALERTS{alertname="LatentdDrift", alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{model="fast"}', value: 1}
      - expr: count by (model) (ALERTS{alertname="LatentdDrift", alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{model="fast"}', value: 1}
          - {labels: '{model="slow"}', value: 1}
