"""A pod that no drain can evict."""

import json

from kubehop.lab.build.catalog import BUSYBOX_IMAGE


def pin_a_pod(lab, node):
    labels = {"app": "stuck"}
    selector = {"matchLabels": labels}
    container = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sleep", "86400"]}
    pod = {"nodeSelector": {"kubernetes.io/hostname": node}, "terminationGracePeriodSeconds": 1}
    template = {"metadata": {"labels": labels}, "spec": pod | {"containers": [container]}}
    for version, kind, spec in (
        ("apps/v1", "Deployment", {"template": template}),
        ("policy/v1", "PodDisruptionBudget", {"minAvailable": 1}),
    ):
        made = {"apiVersion": version, "kind": kind, "metadata": {"name": "stuck"}}
        made["spec"] = spec | {"selector": selector}
        lab.kubectl("apply", "--filename=-", stdin=json.dumps(made))
    lab.kubectl("rollout", "status", "deployment/stuck", "--timeout=180s")


def unpin(lab):
    lab.kubectl("delete", "deployment/stuck", "pdb/stuck", "--cascade=foreground")
