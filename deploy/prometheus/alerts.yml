groups:
  - name: latentd-service
    rules:
      - alert: LatentdDown
        expr: up{job="latentd"} == 0 or absent(up{job="latentd"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A replica does not answer scrapes, or there is none."}

      # A replica that leaves service discovery has no "up" series. Counting the replicas ignores a change of address,
      # and the minimum over 10 minutes ignores the surplus during a rolling update.
      - record: job:up:count
        expr: count by (job) (up{job="latentd"})
      - record: job:up:count_min10m
        expr: min_over_time(job:up:count{job="latentd"}[10m])
      - alert: LatentdReplicaMissing
        expr: job:up:count{job="latentd"} < max_over_time(job:up:count_min10m[1d])
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Service discovery lists fewer replicas than it did during the last day."}

      - alert: LatentdStoreDown
        expr: latentd_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The store does not answer: only loaded models are served."}

      - alert: LatentdErrors
        expr: >
          sum(rate(latentd_http_request_duration_seconds_count{code=~"5.."}[5m]))
          / sum(rate(latentd_http_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of requests fail: look for a full disk or a lost database in the log."}

      - alert: LatentdOverloaded
        expr: sum(rate(latentd_http_request_duration_seconds_count{code="429"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests are rejected because the memory budget or the job queue is full."}

      - alert: LatentdQueueStuck
        # Every replica reports the same jobs.
        expr: max(latentd_jobs{status="queued"}) > 0 and max(latentd_jobs{status="running"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Jobs wait and none runs: check that a replica has workers."}

      - alert: LatentdFitsFailing
        # increase() misses a failure before the first scrape of a process: the series is then new, or, after a
        # restart, can continue at its previous value.
        expr: >
          sum(
            increase(latentd_fit_failures_total[15m]) > 0
            or (latentd_fit_failures_total unless last_over_time(latentd_fit_failures_total[1d] offset 15m))
            or (latentd_fit_failures_total and on (job, instance) time() - process_start_time_seconds < 15 * 60)
          ) > 0
        labels: {severity: warning}
        annotations: {summary: "A fit has failed: GET /v1/jobs?status=failed gives the reason."}

  # Incidents need no rule: latentd sends them to Alertmanager. These rules detect that it cannot.
  - name: latentd-monitors
    rules:
      - alert: LatentdNotificationsFailing
        expr: sum by (destination) (rate(latentd_notifications_total{result="failed"}[3m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Notifications to {{ $labels.destination }} fail and are being retried: the log has the cause."}

      - alert: LatentdSourceBehind
        expr: time() - max by (monitor) (latentd_source_due_time_seconds) > 5 * 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The source of {{ $labels.monitor }} is over 5 minutes behind: its source_error has the cause."}

      - alert: LatentdObservationsLate
        expr: >
          sum by (monitor) (rate(latentd_monitor_observations_total{result="late"}[15m]))
          / sum by (monitor) (rate(latentd_monitor_observations_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 10% of the observations of {{ $labels.monitor }} arrive out of order and are not scored."}

  # The rules of a group are evaluated in order, and each of these reads the results of the previous ones.
  - name: latentd-models
    interval: 1m
    rules:
      # The counters under one name, so that each later rule serves both rows and sequences.
      # Only rows with a p-value count: latentd_scored_rows_total also includes calls that compute only densities.
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_p_value_count[5m])
        labels: {unit: rows, counter: scored}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_anomalies_total[5m])
        labels: {unit: rows, counter: anomalous}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_expected_anomalies_total[5m])
        labels: {unit: rows, counter: expected}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_p_value_sum[5m])
        labels: {unit: rows, counter: p_value_sum}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_scored_sequences_total[5m])
        labels: {unit: sequences, counter: scored}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_anomalous_sequences_total[5m])
        labels: {unit: sequences, counter: anomalous}
      - record: instance:latentd_results:total
        expr: last_over_time(latentd_expected_anomalous_sequences_total[5m])
        labels: {unit: sequences, counter: expected}
      - record: instance:latentd_scoring_start_time_seconds:last
        expr: last_over_time(latentd_scoring_start_time_seconds[5m])

      # The increase since the previous evaluation. Unlike increase(), it counts the whole value of a series that is
      # new or was reset, which is the first batch after a start, and it does not extrapolate.
      - record: model:latentd_results:increase1m
        expr: >
          sum by (model, unit, counter) (
            (
              instance:latentd_results:total - last_over_time(instance:latentd_results:total[6h] offset 30s) >= 0
              unless ignoring (unit, counter)
              instance:latentd_scoring_start_time_seconds:last
                != last_over_time(instance:latentd_scoring_start_time_seconds:last[6h] offset 30s)
            )
            or instance:latentd_results:total
          )

      # The longer ranges serve models that score few rows.
      - record: model:latentd_results:increase
        expr: sum_over_time(model:latentd_results:increase1m[15m])
        labels: {range: 15m}
      - record: model:latentd_results:increase
        expr: sum_over_time(model:latentd_results:increase1m[2h])
        labels: {range: 2h}
      - record: model:latentd_results:increase
        expr: sum_over_time(model:latentd_results:increase1m[2d])
        labels: {range: 2d}

      # With window=w, only every w-th p-value is independent. Dividing the exponent of a Chernoff or Hoeffding bound
      # by w keeps it valid. Sequences are independent.
      - record: model:latentd_results:independent_count
        expr: >
          model:latentd_results:increase{unit="rows", counter="scored"}
            / on (model) group_left max by (model) (last_over_time(latentd_scoring_window_rows[5m]))
          or model:latentd_results:increase{counter="scored"}

      # A range is redundant when the next shorter one has 100 independent results. Excluding it lets an alert resolve.
      - record: model:latentd_range:redundant
        expr: model:latentd_results:independent_count{range="15m"} >= 100
        labels: {range: 2h}
      - record: model:latentd_range:redundant
        expr: model:latentd_results:independent_count{range="2h"} >= 100
        labels: {range: 2d}

      # Chernoff bound: if the mean count is m, P(count >= k) <= exp(-(k ln(k/m) - k + m)) for k > m. Here m is twice
      # the expected count, which allows for the error of a calibration. The result is the exponent.
      - record: model:latentd_anomalies:chernoff_exponent
        expr: >
          (
            model:latentd_results:increase{counter="anomalous"} * ignoring (counter) (
              ln(model:latentd_results:increase{counter="anomalous"}
                / ignoring (counter) (2 * model:latentd_results:increase{counter="expected"})) - 1
            )
            + ignoring (counter) 2 * model:latentd_results:increase{counter="expected"}
          )
          * ignoring (counter) model:latentd_results:independent_count
          / ignoring (counter) model:latentd_results:increase{counter="scored"}
          and ignoring (counter) model:latentd_results:increase{counter="anomalous"}
            > ignoring (counter) 5 * model:latentd_results:increase{counter="expected"}

      - alert: LatentdAnomalyRateHigh
        # Over five times the expected count, with a probability under 1e-6 = exp(-13.8) on normal data.
        expr: >
          max by (model, unit) (
            model:latentd_anomalies:chernoff_exponent > 13.8 unless ignoring (counter) model:latentd_range:redundant
          )
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} finds over five times as many anomalous {{ $labels.unit }} as false_alarm_rate allows."}

      - record: model:latentd_p_value:mean
        expr: >
          model:latentd_results:increase{counter="p_value_sum", range!="15m"}
          / ignoring (counter) (model:latentd_results:increase{counter="scored"} > 0)
          unless ignoring (counter) model:latentd_range:redundant{range="2d"}

      - alert: LatentdDrift
        # One-sided: the mean p-value of normal rows is 0.5, or up to 1 where scores are tied, as in discrete models.
        # Hoeffding bound: for n p-values, P(mean <= x) <= exp(-2n(0.5 - x)^2), which must be under 1e-6 = exp(-13.8).
        expr: >
          max by (model) (
            2 * (0.5 - (model:latentd_p_value:mean < 0.3)) ^ 2 * ignoring (counter) model:latentd_results:independent_count > 13.8
          )
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The data no longer resembles what {{ $labels.model }} was fitted to."}
