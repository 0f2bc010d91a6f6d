# On the head: prometheus --config.file=deploy/prometheus.yml --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: ray
    authorization:  # Ray's token guards its metrics too; without token auth, remove these two lines
      credentials_file: /root/.ray/auth_token
    file_sd_configs:
      - files: [/tmp/ray/prom_metrics_service_discovery.json]  # Ray keeps this list of its nodes
