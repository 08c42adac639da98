{% set name = data['service_name'] %}
{% if not data[name]['running'] %}
start:
  local.service.start:
    - tgt: {{ data['id'] }}
    - args:
      - name: {{ name }}
{% endif %}
