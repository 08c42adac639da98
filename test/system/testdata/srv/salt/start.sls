{% if not data[data['service_name']]['running'] %}
start:
  local.service.start:
    - tgt: {{ data['id'] }}
    - arg: [{{ data['service_name'] }}]
{% endif %}
