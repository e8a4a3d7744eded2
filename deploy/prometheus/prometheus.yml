global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: latentd
    authorization: {credentials_file: /run/secrets/latentd_key}
    dns_sd_configs: # one target for each container
      - {names: [api, worker], type: A, port: 8080, refresh_interval: 10s}
