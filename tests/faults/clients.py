"""Clients that a rotation must not disturb: one outside the cluster, and pods with their tokens."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from kubehop import yamlio
from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.exercise import workload
from kubehop.model import layout
from tests import real_cluster as real

SECRET = "/api/v1/namespaces/default/secrets/probed"
_LOGS = "/var/log/callers"
# As client-go does, it reads the CA once, and its token again and again.
_CALL = f"""
trap 'exit 0' TERM
cp {layout.SERVICE_ACCOUNT}/ca.crt /ca.crt
while sleep 0.5; do
  curl -sS -o /dev/null -m 10 -w '%{{http_code}} %{{errormsg}}\\n' --cacert /ca.crt \\
    -H "Authorization: Bearer `cat {layout.SERVICE_ACCOUNT}/token`" "$0/api" >>/log/calls
done
"""


def deploy(lab):
    workload.deploy(lab)
    lab.kubectl("create", "secret", "generic", "probed", "--from-literal=word=swordfish")
    server = yamlio.load(lab.kubeconfig.read_text(), "")["clusters"][0]["cluster"]["server"]
    mounts = {"/usr": "/usr", "/lib": "/lib", "/lib64": "/lib64", "/log": _LOGS}
    container = {
        "name": "caller",
        "image": BUSYBOX_IMAGE,
        "command": ["/usr/bin/env", "PATH=/usr/bin", "sh", "-c", _CALL, server],
        "volumeMounts": [{"name": path[1:], "mountPath": path} for path in mounts],
    }
    volumes = [{"name": path[1:], "hostPath": {"path": host}} for path, host in mounts.items()]
    pod = {"hostNetwork": True, "containers": [container], "volumes": volumes}
    labels = {"app": "caller"}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    kind = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "caller"}}
    lab.kubectl("apply", "--filename=-", stdin=json.dumps(kind | {"spec": spec}))
    lab.kubectl("rollout", "status", "deployment/caller", "--timeout=180s")


@contextmanager
def undisturbed(lab):
    """At most 1 request in 1,000 fails while the block runs, and the budget holds."""
    logs = [lab.folder / "machines" / node / _LOGS[1:] / "calls" for node in lab.nodes]
    for log in filter(Path.exists, logs):
        log.write_text("")
    servers = map(lab.advertise_address, real.control_planes(lab))
    reader = (sys.executable, Path(__file__).with_name("secret_reader.py"), lab.kubeconfig, SECRET)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(lab.command(*reader, *servers), **pipes) as reading:
        with workload.BudgetWatch(lab) as budget:
            yield
        reads = json.loads(reading.communicate()[0])
    calls = [line for log in filter(Path.exists, logs) for line in log.read_text().splitlines()]
    failures = [*reads["failures"], *(line for line in calls if not line.startswith("200"))]
    print(f"FIGURE {reads['total']} reads and {len(calls)} calls of pods; failed: {failures}")
    assert calls
    assert len(failures) * 1000 <= reads["total"] + len(calls)
    assert budget.fewest >= workload.MIN_AVAILABLE
