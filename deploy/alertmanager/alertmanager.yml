# Alerts are visible on port 9093. To be notified, add an integration such as email_configs to the receiver.
route:
  receiver: default
  group_by: [alertname, monitor]

receivers:
  - name: default
