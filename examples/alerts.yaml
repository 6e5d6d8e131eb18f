# Prometheus rules for the workers' /metrics. Name their scrape job slipway.
groups:
  - name: slipway
    rules:
      - alert: SlipwayOperationBlocked
        # Every worker reports the same operations.
        expr: max by (cluster, type) (slipway_operations{phase="blocked",type!="fleet"}) > 0
        for: 15m
        annotations:
          summary: The {{ $labels.type }} of cluster {{ $labels.cluster }} needs a person.
          description: slipway status {{ $labels.cluster }} says why, and what to do.
      - alert: SlipwayFleetBlocked
        expr: max(slipway_operations{phase="blocked",type="fleet"}) > 0
        for: 15m
        annotations:
          summary: A fleet's upgrade needs a person.
          description: Temporal's UI has its workflow ID, and slipway fleet status ID says why.
      - alert: SlipwayOperationSilent
        expr: min(slipway_operations{phase="silent"}) > 0
        for: 15m
        annotations:
          summary: An open operation does not answer. Temporal's UI shows whether it lacks a worker or its task fails.
      - alert: SlipwayBackupsFailing
        expr: max by (cluster) (slipway_backup_failing) > 0
        for: 15m
        annotations:
          summary: The last backup of cluster {{ $labels.cluster }} has failed, or the next is overdue.
          description: slipway status {{ $labels.cluster }} says why, and what to do.
      - alert: SlipwayHasNoWorker
        expr: absent(up{job="slipway"} == 1)
        for: 5m
        annotations:
          summary: No Slipway worker is up and reaches Temporal, so every operation stands still.
