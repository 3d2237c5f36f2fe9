"""Input files for the commands that need no cluster."""

from pathlib import Path

RECORDED = Path(__file__).parents[1] / "recorded"
NODES = RECORDED / "cluster-1.31.4/api/nodes.json"
OLD, NEW = (RECORDED / f"renders/{v}/kube-scheduler.yaml" for v in ("1.31.4", "1.32.3"))
CONFIG = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n"
