# Prometheus rules. They take each job whose name starts with `cellmesh` for one world.
# docs/runbook.md says what to do about each alert.
groups:
  - name: cellmesh
    rules:
      - alert: CellmeshServiceMissing
        expr: |
          (
            count by (job) (group by (job, service) (
              cellmesh_connections{job=~"cellmesh.*"} or cellmesh_shards{job=~"cellmesh.*"}
              or cellmesh_path_seconds_count{job=~"cellmesh.*"} or cellmesh_sql_seconds_count{job=~"cellmesh.*"}
            ))
            or 0 * group by (job) (up{job=~"cellmesh.*"})
            or 0 * absent(up{job=~"cellmesh.*"})
          ) < 5
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Only {{ $value }} of the five services of {{ $labels.job }} answer.

      - alert: CellmeshPodDown
        expr: up{job=~"cellmesh.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The admin port of {{ $labels.instance }} does not answer.

      - alert: CellmeshSavesFailing
        expr: sum by (job) (rate(cellmesh_save_failures_total{job=~"cellmesh.*"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Saves to SQL or Redis keep failing in {{ $labels.job }}, so a crash would lose more than usual.

      - alert: CellmeshCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(cellmesh_commit_seconds_bucket{job=~"cellmesh.*"}[2m]))) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred waits {{ $value | humanizeDuration }} for SQL in {{ $labels.job }}.

      - alert: CellmeshTicksSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(cellmesh_step_seconds_bucket{job=~"cellmesh.*", service="game-cell"}[2m])
          )) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One tick in a hundred takes {{ $value | humanizeDuration }} on {{ $labels.instance }}.

      - alert: CellmeshMovesFailing
        expr: sum by (job) (rate(cellmesh_shard_moves_total{job=~"cellmesh.*", outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Shards keep failing to move between the pods of {{ $labels.job }}.

      - alert: CellmeshGameErrors
        expr: sum by (job, service) (rate(cellmesh_game_errors_total{job=~"cellmesh.*"}[2m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The game's code fails {{ $value | humanize }} times a second in {{ $labels.service }} of {{ $labels.job }}.

      - alert: CellmeshEndpointFailing
        expr: |
          sum by (job, endpoint) (rate(cellmesh_endpoint_requests_total{job=~"cellmesh.*", outcome="failed"}[5m]))
          / sum by (job, endpoint) (rate(cellmesh_endpoint_requests_total{job=~"cellmesh.*"}[5m])) > 0.5
        for: 6m
        labels: {severity: warning}
        annotations:
          summary: Most requests of {{ $labels.job }} to its endpoint {{ $labels.endpoint }} fail.

      - alert: CellmeshInboxesFull
        expr: sum by (job, instance) (rate(cellmesh_inbox_overflows_total{job=~"cellmesh.*"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A shard on {{ $labels.instance }} gets more mail than it can read.

      - alert: CellmeshLoginsQueued
        expr: sum by (job) (rate(cellmesh_login_queue_seconds_total{job=~"cellmesh.*"}[2m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: About {{ $value | humanize }} players wait to log in to {{ $labels.job }}.

      - alert: CellmeshPlayersDropped
        expr: sum by (job) (rate(cellmesh_closes_total{job=~"cellmesh.*", code="unavailable"}[2m])) > 0.1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The gates of {{ $labels.job }} close {{ $value | humanize }} connections a second that they cannot serve.

      - alert: CellmeshSocketsTurnedAway
        expr: sum by (job) (rate(cellmesh_sockets_turned_away_total{job=~"cellmesh.*"}[2m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gates of {{ $labels.job }} turn away {{ $value | humanize }} sockets a second.

      - alert: CellmeshServiceUnready
        expr: max by (job, service) (cellmesh_ready{job=~"cellmesh.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No pod of {{ $labels.service }} is ready in {{ $labels.job }}.

      - alert: CellmeshPodUnready
        expr: |
          cellmesh_ready{job=~"cellmesh.*"} == 0
          and on (job, service) cellmesh_ready{job=~"cellmesh.*"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready."

      - alert: CellmeshSqlDown
        expr: cellmesh_store_up{job=~"cellmesh.*", store="sql"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to SQL."

      - alert: CellmeshRedisDown
        expr: cellmesh_store_up{job=~"cellmesh.*", store="redis"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to Redis, so a crash would lose more than usual."

      - alert: CellmeshEtcdUnreachable
        expr: cellmesh_store_up{job=~"cellmesh.*", store="etcd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd."

      - alert: CellmeshEtcdMemberDown
        expr: max by (job) (cellmesh_etcd_members_unreachable{job=~"cellmesh.*"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} members of the etcd of {{ $labels.job }} do not answer."

      # A clock that is wrong for a single scrape counts.
      - alert: CellmeshClockWrong
        expr: |
          max_over_time(cellmesh_clock_skew_seconds{job=~"cellmesh.*"}[5m]) > 5
          or min_over_time(cellmesh_clock_skew_seconds{job=~"cellmesh.*"}[5m]) < -5
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.instance }} has been {{ $value | humanizeDuration }} off the world's time.

      - alert: CellmeshSqlClockWrong
        expr: |
          max_over_time(cellmesh_sql_clock_skew_seconds{job=~"cellmesh.*"}[5m]) > 5
          or min_over_time(cellmesh_sql_clock_skew_seconds{job=~"cellmesh.*"}[5m]) < -5
        labels: {severity: warning}
        annotations:
          summary: The database's clock has been {{ $value | humanizeDuration }} off the time of {{ $labels.job }}.

      - alert: CellmeshProtocolsDiffer
        expr: max by (job) (cellmesh_other_protocol_pods{job=~"cellmesh.*"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has pods of two internal protocols, and the newer ones wait."

      - alert: CellmeshStaleMail
        expr: sum by (job) (increase(cellmesh_stale_parcels_total{job=~"cellmesh.*"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod of {{ $labels.job }} has sent mail for a shard that it had lost.

      # A new pod counts these as it starts, maybe before its first scrape, where `increase` sees no rise.
      - alert: CellmeshSqlWentBack
        expr: |
          sum by (job) (
            increase(cellmesh_sql_setbacks_total{job=~"cellmesh.*"}[10m]) > 0
            or (cellmesh_sql_setbacks_total{job=~"cellmesh.*"} unless cellmesh_sql_setbacks_total{job=~"cellmesh.*"} offset 10m)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: The database of {{ $labels.job }} has gone back, so commits may have been lost.

      - alert: CellmeshSqlTimeouts
        expr: sum by (job) (rate(cellmesh_sql_timeouts_total{job=~"cellmesh.*"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Locks, statements or transactions of {{ $labels.job }} keep running out of time.

      - alert: CellmeshClientsOverloaded
        expr: sum by (job) (rate(cellmesh_overloaded_calls_total{job=~"cellmesh.*"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses {{ $value | humanize }} calls a second as overloaded."

      - alert: CellmeshGateNearlyFull
        expr: cellmesh_connections{job=~"cellmesh.*"} / cellmesh_connections_max{job=~"cellmesh.*"} > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of the players that it has room for."

      - alert: CellmeshSocketsEvicted
        expr: sum by (job, instance) (rate(cellmesh_sockets_evicted_total{job=~"cellmesh.*"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing silent sockets to make room."

      - alert: CellmeshTombstonesHeld
        expr: max by (job) (cellmesh_tombstones{job=~"cellmesh.*"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Unfinished hand-offs keep {{ $value }} tombstones of {{ $labels.job }} from being swept.
