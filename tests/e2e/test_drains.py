"""`kubectl drain` and kubehop meet the same workloads and webhook. kubehop always finishes.

A kubelet setting brings kubehop's drain about. The test stands in for the operators: some time
after the first eviction is refused, it does what they would do.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import pytest

from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import add_flags, edit_file
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from kubehop.steps.workers.autoscalers import KEYS, MARK
from tests import real_cluster as real
from tests.eviction_webhook import KUBEVIRT, NAME, STRIMZI

pytestmark = pytest.mark.e2e

LABEL = "drain-test"
LIMIT = "--timeout=120s"
SCOPES = cycle(("pod", "container"))
"""Each change of topologyManagerScope needs a drain."""
OPERATOR_SECONDS = 7
"""Long enough for both to ask again after a refusal."""
IN_MEMORY = {"volumes": [{"name": "data", "emptyDir": {"medium": "Memory"}}]}
ON_DISK = {"volumes": [{"name": "data", "emptyDir": {}}]}
SAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


def deployment(name, replicas=1, annotations=None, **pod):
    """Its pods tolerate cp1, so their replacements have a place."""
    labels = {LABEL: name}
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sleep", "86400"]}
    tolerations = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    pod |= {"containers": [main], "tolerations": tolerations, "terminationGracePeriodSeconds": 1}
    template = {"metadata": {"labels": labels, "annotations": annotations or {}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def budget(name, app, max_unavailable):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "labels": {LABEL: app}},
        "spec": {"selector": {"matchLabels": {LABEL: app}}, "maxUnavailable": max_unavailable},
    }


class Case(NamedTuple):
    objects: list
    kubectl_finishes: bool = True
    refusals: dict | None = None
    """What the webhook answers, by the start of a pod's name."""
    operator: tuple[str, ...] = ()
    """The kubectl command with which an operator clears the way."""
    waivers: tuple[str, ...] = ()
    shown: str = ""
    """What kubehop must print."""


def moving(app):
    return "delete", "pods", f"--selector={LABEL}={app}", LIMIT


CASES = {
    "a budget, pinned pods and emptyDir": Case(
        [
            *(deployment("web", 2), budget("web", "web", 1)),
            deployment("pinned", 2, nodeName="w1"),
            deployment("cache", **ON_DISK),
            deployment("sockets", **IN_MEMORY),
            deployment("scratch", annotations=SAFE, **ON_DISK),
        ],
        waivers=("EmptyDirData=default/cache",),
    ),
    "KubeVirt migrates": Case(
        [deployment("vm")],
        refusals={"vm-": KUBEVIRT},
        operator=moving("vm"),
        shown=KUBEVIRT["message"],
    ),
    "a webhook hangs": Case([deployment("slow")], refusals={"slow-": "hang"}),
    "Strimzi rolls a broker": Case(
        [deployment("kafka")],
        kubectl_finishes=False,
        refusals={"kafka-": STRIMZI},
        operator=moving("kafka"),
        shown=STRIMZI["message"],
    ),
    "Rook's budgets overlap": Case(
        [deployment("osd"), budget("osd", "osd", 1), budget("osd-host", "osd", 0)],
        kubectl_finishes=False,
        refusals={"osd-": "allow"},
        operator=("delete", "pdb/osd-host"),
        # Rook's own pods have labels that make these two warnings.
        waivers=("BudgetOverlap=default/osd", "BudgetNeverMet=default/osd-host"),
        shown="more than one PodDisruptionBudget",
    ),
}


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.32.3", 1, 1)) as running:
        yield running


@pytest.fixture(scope="module")
def webhook(lab, tmp_path_factory):
    """The folder through which the webhook is told what to refuse."""
    folder = tmp_path_factory.mktemp("webhook")
    refuse(folder, {"probe": STRIMZI})
    command = lab.command(sys.executable, "-m", "tests.eviction_webhook", folder, lab.addresses.hub)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    root = Path(__file__).parents[2]
    # It ends when its standard input is closed.
    with subprocess.Popen(command, cwd=root, env=lab.env, text=True, **pipes) as process:
        lab.kubectl("apply", "--filename=-", stdin=process.stdout.readline())

        def pending():
            path = "/api/v1/namespaces/default/pods/probe/eviction"
            body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}}
            done = lab.run("kubectl", "create", "--raw", path, "-f", "-", stdin=json.dumps(body))
            return None if NAME in done.stderr else f"the webhook ({done.stderr.strip()})"

        try:
            wait_for(pending, seconds=60)
            yield folder
        finally:
            lab.kubectl("delete", f"validatingwebhookconfiguration/{NAME}")


def refuse(folder, refusals):
    (folder / "asked").write_text("")
    (folder / "next").write_text(json.dumps(refusals or {}))
    (folder / "next").replace(folder / "refusals.json")


def pods_on_w1(lab):
    selectors = (f"--selector={LABEL}", "--field-selector=spec.nodeName=w1")
    listed = json.loads(lab.kubectl("get", "pods", *selectors, "-o", "json"))
    return {pod["metadata"]["name"] for pod in listed["items"]}


def deploy(lab, case):
    """Start the workloads anew, all on w1, and return their pods."""
    lab.kubectl("delete", "deployments,pdb", f"--selector={LABEL}", "--cascade=foreground", LIMIT)
    lab.kubectl("uncordon", "w1")
    lab.kubectl("cordon", "cp1")
    replicas = 0
    # A budget comes once its pods are Ready. Of budgets that overlap, Kubernetes counts anew
    # only one when a pod changes, and the other would stay at no healthy pod.
    for each in case.objects:
        lab.kubectl("apply", "--filename=-", stdin=json.dumps(each))
        if each["kind"] == "Deployment":
            lab.kubectl("rollout", "status", f"deployment/{each['metadata']['name']}", LIMIT)
            replicas += each["spec"]["replicas"]
    lab.kubectl("uncordon", "cp1")
    pods = pods_on_w1(lab)
    assert len(pods) == replicas
    return pods


def drain_with(lab, webhook, case, command):
    """Return how the command ended, and the first pods that are still on w1."""
    pods = deploy(lab, case)
    refuse(webhook, case.refusals)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.run, *command, stdin="", timeout=300)
        if case.operator:

            def pending():
                return None if running.done() or (webhook / "asked").read_text() else "an eviction"

            wait_for(pending, seconds=240)
            time.sleep(OPERATOR_SECONDS)
            if not running.done():
                assert real.cordoned(lab) == ["w1"]
                lab.kubectl(*case.operator)
                refuse(webhook, None)  # These webhooks do not refuse for a pod that is gone.
        done = running.result()
    print(f"$ {' '.join(command)}\n{done.stdout}{done.stderr}")
    return done, pods & pods_on_w1(lab)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_kubehop_finishes_wherever_kubectl_does(lab, webhook, case):
    kubectl = ["kubectl", "drain", "w1", "--ignore-daemonsets", "--delete-emptydir-data", LIMIT]
    done, left = drain_with(lab, webhook, case, kubectl)
    assert (done.returncode == 0, not left) == (case.kubectl_finishes,) * 2

    setting = f"kubelet.topologyManagerScope={next(SCOPES)}"
    options = ("--selector=kubernetes.io/hostname=w1", "--drain-timeout=2m", "--yes")
    waivers = (f"--waive={waiver}" for waiver in case.waivers)
    kubehop = real.command(lab, "config", "set", setting, *options, *waivers)
    done, left = drain_with(lab, webhook, case, kubehop)
    assert (done.returncode, left) == (0, set())
    assert case.shown in " ".join(done.stderr.split())
    assert "WaiverUnused" not in done.stdout
    assert real.cordoned(lab) == []
    assert {*KEYS, MARK}.isdisjoint(real.get(lab, "node/w1")["metadata"]["annotations"])


def test_no_pod_is_evicted_while_the_scheduler_is_down(lab):
    pods = deploy(lab, Case([deployment("web", 2)]))
    manifest = layout.path_of(layout.SCHEDULER)
    original = lab.ssh("cp1", f"cat {manifest}")
    edit_file(lab, "cp1", manifest, add_flags("--no-such-flag=1"))
    wait_for(lambda: real.pid(lab, "cp1", layout.SCHEDULER) and "the scheduler's end", seconds=90)

    command = ("nodes", "roll", "--run=true", "--selector=kubernetes.io/hostname=w1", "--yes")
    paused = real.kubehop(lab, *command, "--drain-timeout=20s", exits=4)
    assert "No kube-scheduler is running" in paused.stderr
    assert (pods_on_w1(lab), real.cordoned(lab)) == (pods, [])

    lab.ssh("cp1", f"cat >{manifest}", original)
    real.kubehop(lab, *command)
    assert pods.isdisjoint(pods_on_w1(lab))
