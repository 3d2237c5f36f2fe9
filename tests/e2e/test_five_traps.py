"""One refusal names every trap on a route of two hops, and nothing has changed by then."""

import base64
import gzip
import json

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import workload
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

ROUTE = ("1.33.4", "--via", "1.32.3")
FLOW_SCHEMA = (
    "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata: {name: x}"
)
# All that is not kubehop's cache, nor written by a running cluster itself.
FILES = """
find /etc /usr/bin /usr/local /var/lib/kubelet /var/lib/dpkg -xdev -type f \
  ! -path '/var/lib/kubelet/pods/*' -printf '%p %s %T@\\n' | sort
"""
PROCESSES = ("kubelet", "containerd", *layout.STATIC_PODS)


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 2, upgrade_to=["1.32.3", "1.33.4"])) as running:
        yield running


def blockers(plan):
    return {(f["check"], f["hop"]) for f in plan["findings"] if f["severity"] == "blocker"}


def state(lab):
    return (
        real.fingerprint(lab),
        [lab.ssh(node, FILES).splitlines() for node in lab.nodes],
        [real.pid(lab, node, name) for node in lab.nodes for name in PROCESSES],
    )


def test_a_clean_cluster_has_no_blocker_but_the_labs_own(lab):
    workload.deploy(lab)
    plan = as_json(lab, "upgrade", "plan", *ROUTE)
    assert {f["check"] for f in plan["findings"] if f["severity"] != "warning"} <= {
        "SystemVerification"
    }


def test_every_trap_is_named_before_any_change(lab):
    edit_file(lab, "cp1", layout.path_of(layout.APISERVER), add_flags("--cloud-provider=external"))
    await_flag(lab, "cp1", "--cloud-provider=external")
    real.settle(lab)
    gate = {"featureGates": {"CPUManager": True}}
    edit_file(lab, "w1", layout.KUBELET_CONFIG, lambda config: config.update(gate))
    lab.ssh("w1", "systemctl restart kubelet")
    release = base64.b64encode(gzip.compress(json.dumps({"manifest": FLOW_SCHEMA}).encode()))
    secret = "sh.helm.release.v1.old.v1"
    lab.kubectl("create", "secret", "generic", secret, f"--from-literal=release={release.decode()}")
    lab.kubectl("label", "secret", secret, "owner=helm", "name=old", "status=deployed", "version=1")
    lab.kubectl("patch", "pdb/web", "--type=merge", '--patch={"spec": {"minAvailable": 3}}')
    socket = "kubeadm.alpha.kubernetes.io/cri-socket=unix:///run/gone.sock"
    lab.kubectl("annotate", "--overwrite", "node/cp1", socket)
    real.settle(lab)

    before = state(lab)
    said = kubehop(lab, "upgrade", "apply", *ROUTE, "--yes", exits=3).stderr
    assert state(lab) == before
    for trap in ("--cloud-provider", "CPUManager", "FlowSchema", "default/web", "gone.sock"):
        assert trap in said
    assert blockers(as_json(lab, "upgrade", "plan", *ROUTE, exits=3)) >= {
        ("EditConflict", "1.33.4"),
        ("RejectedFlag", "1.33.4"),
        ("RemovedApiInRelease", "1.32.3"),
        ("BudgetNeverMet", "1.33.4"),
        ("CriSocket", "1.32.3"),
    }
