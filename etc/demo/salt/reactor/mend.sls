mend:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - mods: motd
      - queue: True
