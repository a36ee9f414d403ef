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
      # The rest are for all roles.
      - alert: TenureLastRunFailed
        # A service that has been replaced is at work again.
        expr: max by (role) (tenure_last_failed) == 1 and max by (role) (tenure_held) == 0
        for: 5m
        annotations:
          summary: The last run of the role {{ $labels.role }} has failed. `tenure history` says how.
      - alert: TenureCrashLoop
        expr: max by (role) (sum without (outcome) (increase(tenure_ended_total{outcome=~"failed|lost|vanished"}[15m]))) > 5
        annotations:
          summary: The role {{ $labels.role }} has failed more than five times in a quarter of an hour.
      - alert: TenureForgottenPause
        expr: max by (role) (tenure_paused) == 1
        for: 24h
        annotations:
          summary: The role {{ $labels.role }} has been paused for a day.
      # While the store is down, the node exporter goes on serving the last file, in which all is well.
      - alert: TenureMetricsStale
        expr: time() - tenure_status_timestamp_seconds > 300 or absent(tenure_status_timestamp_seconds)
        for: 5m
        annotations:
          summary: The store has not been read for some minutes, so the other alerts see nothing.
