# Rules for the metrics of `tenure status --prometheus`. Put in the names of your own roles.
groups:
  - name: tenure
    rules:
      # For a daemon. A role that is missing from the metrics has no holder either.
      - alert: TenureNobodyHolds
        expr: >
          max by (role) (tenure_held{role="worker"} + tenure_paused{role="worker"}) == 0
          or absent(tenure_held{role="worker"})
        for: 2m
        annotations:
          summary: Nobody holds the role {{ $labels.role }}, and it is not paused.
      # For a job. Allow its period and its longest run.
      - alert: TenureNoRecentSuccess
        expr: >
          time() - max by (role) (tenure_last_success_timestamp_seconds{role="backup"}) > 26 * 3600
          or absent(tenure_last_success_timestamp_seconds{role="backup"})
        for: 5m
        annotations:
          summary: The role {{ $labels.role }} has not succeeded for 26 hours.
