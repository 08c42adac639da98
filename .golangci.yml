version: "2"
run:
  build-tags: [cluster, limits, soak, system]
  timeout: 10m
linters:
  default: standard
  settings:
    staticcheck:
      # ST1005 wants lower-case errors, but many of ours are Salt's sentences, which users match on.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
