"""Move the cluster to another Kubernetes version, one hop at a time."""
