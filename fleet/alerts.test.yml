rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a death fires at once, and a slow disk is no death
    interval: 1m
    input_series:
      - series: dwatch_findings_total{instance="a", question="coredump"}
        values: 0x4 1x15
      - series: dwatch_findings_total{instance="a", question="io-slow"}
        values: 0+1x20
    alert_rule_test:
      - { eval_time: 4m, alertname: DwatchProcessDied }
      - eval_time: 6m
        alertname: DwatchProcessDied
        exp_alerts:
          - exp_labels: { instance: a, question: coredump, severity: warning }
            exp_annotations:
              summary: A process on a was killed or crashed
              description: "See journalctl -t dwatch, or ask the recorder: dwatch -X triage --since -15m"
      - { eval_time: 15m, alertname: DwatchProcessDied }

  - name: a finding that lasts fires, and a single one does not
    interval: 1m
    input_series:
      - series: dwatch_findings{instance="a", question="io-slow"}
        values: 0x5 2x20
      - series: dwatch_findings{instance="a", question="lock"}
        values: 0x13 5 0x11
    alert_rule_test:
      - { eval_time: 10m, alertname: DwatchLastingFinding }
      - eval_time: 16m
        alertname: DwatchLastingFinding
        exp_alerts:
          - exp_labels: { instance: a, question: io-slow, severity: warning }
            exp_annotations:
              summary: Triage on a keeps finding io-slow
              description: "See journalctl -t dwatch, or ask the recorder: dwatch -X triage --since -15m"

  - name: a stale file and an unanswered question fire
    interval: 1m
    input_series:
      - series: dwatch_updated_timestamp_seconds{instance="a", file="dead.prom"}
        values: 0x15
      - series: dwatch_updated_timestamp_seconds{instance="a", file="alive.prom"}
        values: 0+60x15
      - series: dwatch_checked{instance="alive", question="dtmalloc-top"}
        values: 0x15
      - series: dwatch_checked{instance="alive", question="slow"}
        values: 1x15
    alert_rule_test:
      - eval_time: 6m
        alertname: DwatchSilent
        exp_alerts:
          - exp_labels: { instance: a, file: dead.prom, severity: warning }
            exp_annotations:
              summary: dwatch on a has stopped writing dead.prom
      - eval_time: 12m
        alertname: DwatchNotChecked
        exp_alerts:
          - exp_labels: { instance: alive, question: dtmalloc-top, severity: info }
            exp_annotations:
              summary: Triage on alive cannot check dtmalloc-top
              description: The kernel lacks what that needs, or dwatch_lost_total is rising

  - name: a recording that stays unwritten fires, and a short stall does not
    interval: 1m
    input_series:
      - series: dwatch_recording{instance="full", file="dwatch.prom"}
        values: 1x3 0x10
      - series: dwatch_recording{instance="busy", file="dwatch.prom"}
        values: 1x8 0x2 1x2
    alert_rule_test:
      - eval_time: 11m
        alertname: DwatchNotRecording
        exp_alerts:
          - exp_labels: { instance: full, file: dwatch.prom, severity: warning }
            exp_annotations:
              summary: dwatch on full cannot write its recording
              description: Its disk is full, failing or stalled; journalctl -t dwatch says which
