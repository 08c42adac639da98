rollout:
  runner.state.orchestrate:
    - args:
      - mods: orch.rollout
      - pillar:
          version: "{{ data['data']['version'] }}"
