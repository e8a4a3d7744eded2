# Two replicas on PostgreSQL, with Prometheus, Alertmanager and Grafana. docs/deployment.md says how to start it.
name: latentd

x-replica: &replica
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  mem_limit: 2g
  stop_grace_period: 30s # longer than LATENTD_SHUTDOWN_TIMEOUT
  depends_on:
    postgres: {condition: service_healthy}

x-settings: &settings
  LATENTD_API_KEYS: ${LATENTD_API_KEY:?set it to a key of your own}
  LATENTD_READ_KEYS: ${LATENTD_READ_KEY:?set it to a second key of your own}
  LATENTD_PROMETHEUS_URL: http://prometheus:9090
  LATENTD_ALERTMANAGER_URL: http://alertmanager:9093
  LATENTD_DATABASE_URL: postgres://latentd@postgres:5432/latentd
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password of your own}

services:
  api: # scores, and queues fits
    <<: *replica
    environment: {<<: *settings, LATENTD_WORKERS: 0}
    ports: ["127.0.0.1:8080:8080"]

  worker: # runs the fits; add more with --scale worker=3
    <<: *replica
    environment: *settings

  postgres:
    image: docker.io/library/postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: latentd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the server that sets a new database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=latentd]
      interval: 2s
      retries: 30

  prometheus:
    image: docker.io/prom/prometheus:v3.17.0
    restart: unless-stopped
    secrets: [latentd_key]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: docker.io/prom/alertmanager:v0.35.1
    restart: unless-stopped
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: docker.io/grafana/grafana:13.2.3
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password of your own}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/latentd.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  latentd_key: {environment: LATENTD_READ_KEY}

volumes: {postgres: {}, prometheus: {}, alertmanager: {}, grafana: {}}
