# Prometheus alert rules. `wakeline status` shows more of each. With several installations, add
# the label that tells their targets apart to each `by` and `on`.
groups:
  - name: wakeline
    rules:
      - alert: WakelineHasNoLeadingWatcher
        expr: sum(wakeline_watcher_leading) == 0 or absent(wakeline_watcher_leading)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No change reaches the log. Run `wakeline doctor --role watcher`.
      - alert: WakelineHasNoWorker
        expr: absent(wakeline_partitions_held)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nothing is reconciled. Run `wakeline doctor --role worker`.
      - alert: WakelinePartitionsHaveNoWorker
        expr: sum by (controller) (wakeline_partitions_held) < scalar(max(wakeline_partitions))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some objects of {{ $labels.controller }} are not reconciled.
      - alert: WakelineIsWaiting
        expr: count by (part) (wakeline_problem) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} does not work. `wakeline status` has the cause.
      - alert: WakelineLogIsFillingUp
        expr: max(wakeline_log_used_ratio) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Changes wait once the log is full. Start a process with a larger --log-max-bytes.
      - alert: WakelineIsBehind
        expr: sum by (controller) (wakeline_log_lag + wakeline_queue_depth) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers of {{ $labels.controller }} do not keep up. Start more.
      - alert: WakelineHostIsDown
        expr: min by (host) (wakeline_host_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The VMs on {{ $labels.host }} are Unknown.
      - alert: WakelineBackupIsOverdue
        expr: max by (vm_cluster, vm_namespace, vm) (wakeline_backup_overdue) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backup of {{ $labels.vm_namespace }}/{{ $labels.vm }} is overdue. Its conditions say why.
      - alert: WakelineObjectsKeepFailing
        expr: sum by (controller) (wakeline_stuck_objects{state=~"failing|gave-up"}) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects of {{ $labels.controller }} are failing."
