"""A setting reaches every node, and one that stops a static pod is rolled back on the first."""

import re
import sys
from pathlib import Path

import pytest

from kubehop.lab.exercise import hand_edits, workload
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.real

FLAG = "apiServer.extraArgs.event-ttl=2h"
HAND_EDIT = "--request-timeout=59s"
NAME = "api.example.invalid"
HOOK = Path(__file__).parents[2] / "examples/haproxy/hook.py"


def etcd_pids(lab):
    return [real.pid(lab, node, layout.ETCD) for node in real.control_planes(lab)]


def revisions(lab):
    return as_json(lab, "config", "history")["revisions"]


def test_a_static_pod_that_does_not_start_is_rolled_back(lab):
    """The scheduler is the quickest to restart. It exits on the file, as its dry start says."""
    files, _, stored, _ = real.fingerprint(lab)
    history = revisions(lab)

    change = ("config", "set", "scheduler.extraArgs.config=/etc/hosts", "--no-backup", "--yes")
    refused = kubehop(lab, *change, exits=3).stderr
    assert "[RejectedSetting]" in refused
    assert "stopping" not in refused
    stderr = kubehop(lab, *change, "--waive=RejectedSetting", exits=3).stderr

    first = re.search(r"(cp.) was rolled back. kube-scheduler keeps exiting", stderr)[1]
    assert set(re.findall(r"(cp.): stopping", stderr)) == {first}
    command = real.manifest(lab, first, layout.SCHEDULER)["spec"]["containers"][0]["command"]
    assert real.argv(lab, first, layout.SCHEDULER)[:-1] == command
    assert real.fingerprint(lab)[::2] == (files, stored)
    assert revisions(lab) == history


@pytest.mark.long
def test_a_flag_and_a_certificate_name_reach_every_api_server(lab):
    hand_edits.edit_file(
        lab, "cp2", layout.path_of(layout.APISERVER), hand_edits.add_flags(HAND_EDIT)
    )
    hand_edits.await_flag(lab, "cp2", HAND_EDIT)
    real.settle(lab)
    before = etcd_pids(lab), as_json(lab, "drift", exits=1)
    calls = lab.folder / "balancer-calls"
    hook = (
        f"{sys.executable} {HOOK} {lab.folder}/haproxy.sock kubernetes-api"
        f' && echo "$KUBEHOP_ACTION $KUBEHOP_NODE" >>{calls}'
    )
    kubehop(lab, "config", "set", FLAG, f"apiServer.certSANs=[{NAME}]", "--lb-hook", hook, "--yes")
    actions, nodes = zip(*map(str.split, calls.read_text().splitlines()), strict=True)
    assert actions == ("remove", "restore") * 3
    assert nodes[::2] == nodes[1::2]
    assert set(nodes) == set(real.control_planes(lab))
    for node in real.control_planes(lab):
        assert "--event-ttl=2h" in real.argv(lab, node, layout.APISERVER)
        assert real.serves_name(lab, node, NAME)
    assert (etcd_pids(lab), as_json(lab, "drift", exits=1)) == before
    assert real.stored_config(lab)["apiServer"]["certSANs"] == [NAME]


@pytest.mark.long
def test_a_value_that_stops_the_api_server_leaves_the_cluster_as_it_was(lab):
    files, _, stored, _ = real.fingerprint(lab)
    history = revisions(lab)
    plugins = "apiServer.extraArgs.enable-admission-plugins=NoSuchPlugin"
    done = kubehop(lab, "config", "set", plugins, "--waive=RejectedSetting", "--yes", exits=3)
    assert "loses NodeRestriction" in " ".join(done.stdout.split())
    assert "NoSuchPlugin" in done.stderr.rpartition("rolled back")[2]
    assert real.fingerprint(lab)[::2] == (files, stored)
    assert revisions(lab) == history
    real.settle_api(lab)


@pytest.mark.long
@pytest.mark.parametrize(
    ("assignment", "code", "said"),
    [
        ("apiServer.extraArg.v=2", 2, "extraArgs"),
        ("kubelet.maxPods=many", 2, "kubelet.maxPods"),
        ("kubernetesVersion=v1.33.4", 3, "kubehop upgrade"),
        ("networking.serviceSubnet=10.0.0.0/16", 3, "UnsafeSetting"),
        ("scheduler.extraArgs.no-such-flag=1", 3, "[RejectedFlag]"),
    ],
)
def test_a_bad_setting_is_refused(lab, assignment, code, said):
    assert said in kubehop(lab, "config", "set", assignment, "--yes", exits=code).stderr


@pytest.mark.long
def test_a_drain_that_a_budget_blocks_pauses_and_uncordons(lab, shared_lab):
    """It leaves a change of settings unfinished, so it comes last in this file."""
    shared_lab.spend()
    workload.deploy(lab)
    [node, *_] = (
        pod["spec"]["nodeName"] for pod in real.get(lab, "pods", "-A", "-l", "app=web")["items"]
    )
    lab.kubectl("patch", "pdb/web", "--type=merge", '--patch={"spec": {"minAvailable": 3}}')
    policy = ("kubelet.cpuManagerPolicy=static", "kubelet.reservedSystemCPUs=0")
    options = ("--selector", f"kubernetes.io/hostname={node}", "--drain-timeout=4s", "--yes")
    done = kubehop(lab, "config", "set", *policy, *options, "--waive=BudgetNeverMet", exits=4)
    assert f"{node} was not drained in 4 s" in done.stderr
    assert real.cordoned(lab) == []
