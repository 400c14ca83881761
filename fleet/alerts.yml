groups:
  - name: dwatch
    rules:
      - alert: DwatchProcessDied
        expr: increase(dwatch_findings_total{question=~"proc-signal-fatal|coredump"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A process on {{ $labels.instance }} was killed or crashed
          description: "See journalctl -t dwatch, or ask the recorder: dwatch -X triage --since -15m"

      # In at least half of the scrapes, so that a single stall wakes nobody.
      - alert: DwatchLastingFinding
        expr: avg_over_time((dwatch_findings > bool 0)[5m:15s]) >= 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Triage on {{ $labels.instance }} keeps finding {{ $labels.question }}
          description: "See journalctl -t dwatch, or ask the recorder: dwatch -X triage --since -15m"

      # node_exporter goes on serving the file after dwatch has stopped.
      - alert: DwatchSilent
        expr: time() - dwatch_updated_timestamp_seconds > 120
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: dwatch on {{ $labels.instance }} has stopped writing {{ $labels.file }}

      - alert: DwatchNotRecording
        expr: dwatch_recording == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: dwatch on {{ $labels.instance }} cannot write its recording
          description: Its disk is full, failing or stalled; journalctl -t dwatch says which

      - alert: DwatchNotChecked
        expr: dwatch_checked == 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: Triage on {{ $labels.instance }} cannot check {{ $labels.question }}
          description: The kernel lacks what that needs, or dwatch_lost_total is rising
