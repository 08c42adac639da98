# A wave that fails stops the rollout.
deploy:
  salt.state:
    - tgt: 'web*'
    - sls: app
    - batch: 25%
    - pillar:
        version: {{ pillar['version'] | json }}
