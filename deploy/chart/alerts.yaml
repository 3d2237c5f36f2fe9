groups:
  - name: kubehop
    rules:
      - alert: KubehopStalled
        expr: max(kubehop_phase{phase=~"Blocked|Failed"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: kubehop cannot go on. Run `kubectl describe kubeadmcluster cluster`.
      - alert: KubehopMakesNoProgress
        expr: >-
          time() - max(kubehop_awaiting_since_timestamp_seconds) > 3600
          and max(kubehop_phase{phase=~"Planning|Running"}) == 1
        labels:
          severity: warning
        annotations:
          summary: kubehop has waited an hour for the same thing. See status.awaiting.
      - alert: KubehopCrashes
        expr: sum(increase(kubehop_rounds_total{result="crashed"}[30m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: kubehop's rounds end abnormally. Read the operator's log.
