apiVersion: 1
providers:
  - name: latentd
    options: {path: /etc/grafana/dashboards}
