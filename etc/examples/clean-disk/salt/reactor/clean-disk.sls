clean:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - mods: clean-disk
      - queue: True
