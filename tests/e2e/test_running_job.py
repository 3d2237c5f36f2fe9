"""A drain meets a running Job that has no retry. A kubelet setting brings the drain about."""

import json
import subprocess

import pytest

from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.lab.shell import wait_for
from tests import real_cluster as real

pytestmark = pytest.mark.e2e

ON_W1 = "kubernetes.io/hostname=w1"
SETTINGS = ("kubelet.cpuManagerPolicy=static", "kubelet.reservedSystemCPUs=0")
CHANGE = ("config", "set", *SETTINGS, "--selector", ON_W1)
WORK = "trap 'exit 143' TERM; until [ -e /signal/finish ]; do sleep 1; done"


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.32.3", 1, 1)) as running:
        yield running


def start_job(lab):
    """It runs on w1 until the file /signal/finish is there."""
    container = {
        "name": "main",
        "image": BUSYBOX_IMAGE,
        "command": ["sh", "-c", WORK],
        "volumeMounts": [{"name": "signal", "mountPath": "/signal"}],
    }
    pod = {
        "restartPolicy": "Never",
        "nodeSelector": {"kubernetes.io/hostname": "w1"},
        "containers": [container],
        "volumes": [{"name": "signal", "hostPath": {"path": "/var/lib/signal"}}],
    }
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "report"}}
    job["spec"] = {"backoffLimit": 0, "template": {"spec": pod}}
    lab.ssh("w1", "mkdir -p /var/lib/signal")
    lab.kubectl("apply", "--filename=-", stdin=json.dumps(job))
    wait_for(lambda: None if job_status(lab).get("ready") else "the Job's pod", seconds=120)


def job_status(lab):
    return json.loads(lab.kubectl("get", "job/report", "-o", "json"))["status"]


def test_the_job_outlives_a_deferred_drain_and_completes_during_the_next(lab):
    start_job(lab)
    arguments = (*CHANGE, "--drain-timeout", "5s", "--yes")
    deferred = lab.run(*real.command(lab, *arguments), stdin="", timeout=240)
    print(deferred.stdout, deferred.stderr)
    assert (job_status(lab).get("ready"), job_status(lab).get("failed")) == (1, None)
    assert deferred.returncode == 4
    assert "JobCannotRetry: default/report" in " ".join(deferred.stdout.split())
    assert "--waive JobCannotRetry=default/report" in " ".join(deferred.stderr.split())
    assert real.cordoned(lab) == []

    again = lab.command(*real.command(lab, *CHANGE, "--drain-timeout", "2m", "--yes"))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(again, env=lab.env, text=True, **pipes) as process:
        for line in process.stdout:
            print(line, end="")
            if "waiting for the Job default/report" in line:
                lab.ssh("w1", "touch /var/lib/signal/finish")
    assert process.returncode == 0
    assert (job_status(lab).get("succeeded"), job_status(lab).get("failed")) == (1, None)
    assert "static" in lab.ssh("w1", "cat /var/lib/kubelet/cpu_manager_state")
    assert real.cordoned(lab) == []
