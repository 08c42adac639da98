highstate:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - queue: True
