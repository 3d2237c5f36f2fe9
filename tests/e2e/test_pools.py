"""Pools and reconcile on three control-plane nodes, from a hop that plain kubeadm left open."""

import json
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest

from kubehop.lab.build import conda
from kubehop.lab.cluster import Spec
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop
from tests.skew_watch import skew_watched

pytestmark = pytest.mark.e2e

EXAMPLE = Path(__file__).parents[2] / "examples/terraform/main.tf"
DECLARED = """
version: 1.32.3
pools:
  - {name: cattle, selector: kubernetes.io/os=linux, policy: external}
  - {name: empty, selector: pool=empty}
settings:
  scheduler.extraArgs.v: 1
"""
VARIABLES = "pools.auto.tfvars.json"


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 3, 1, upgrade_to=["1.32.3"], spare=["w2"])) as running:
        yield running


@pytest.fixture(scope="module")
def folder(lab):
    folder = lab.folder / "terraform"
    folder.mkdir(exist_ok=True)
    (folder / "cluster.yaml").write_text(DECLARED)
    shutil.copy(EXAMPLE, folder)
    return folder


def tofu(folder, *args):
    command = [conda.program("opentofu", "1.11.5") / "tofu", *args, "-no-color"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def write_variables(lab, folder, *more, exits=0):
    args = ("pools", "cluster.yaml", "--tfvars", VARIABLES, *more)
    done = kubehop(lab, *args, cwd=folder, exits=exits)
    pools = json.loads((folder / VARIABLES).read_text())["kubehop_pools"]
    return {name: pool["kubelet"] for name, pool in pools.items()}, done


def test_with_one_api_server_of_three_upgraded_pools_keep_the_old_version(lab, folder):
    assert write_variables(lab, folder)[0] == {"cattle": "1.31.4", "empty": "1.31.4"}
    tofu(folder, "init")
    tofu(folder, "apply", "-auto-approve")

    real.install_kubeadm(lab, "cp1", "1.32.3")
    quickly = "--etcd-upgrade=false --ignore-preflight-errors=SystemVerification"
    lab.ssh("cp1", f"kubeadm upgrade apply v1.32.3 --yes {quickly}")
    real.settle_api(lab)

    versions, done = write_variables(lab, folder)
    assert versions == {"cattle": "1.31.4", "empty": "1.31.4"}
    assert "cattle is held: the API server on cp2 runs 1.31.4" in done.stdout
    assert "0 to destroy" in tofu(folder, "plan")
    servers = [node["apiserver"] for node in as_json(lab, "status")["nodes"]]
    assert servers == ["1.32.3", "1.31.4", "1.31.4", None]


def test_it_speaks_the_protocol_of_the_external_data_source(lab, folder):
    query = json.dumps({"cluster": str(folder / "cluster.yaml")})
    done = lab.run(*real.command(lab, "pools", "--terraform"), stdin=query)
    result = json.loads(done.stdout)
    assert (result["cattle.kubelet"], result["empty.kubeadm"]) == ("1.31.4", "1.32.3")
    assert all(isinstance(value, str) for value in result.values())


def test_with_the_api_down_it_fails_and_leaves_the_file(lab, folder):
    before = (folder / VARIABLES).read_bytes()
    (folder / "dead").write_text(lab.kubeconfig.read_text().replace(":6443", ":1"))
    assert write_variables(lab, folder, "--kubeconfig", "dead", exits=3)[1].stdout == ""
    (folder / "ssh").write_text("Host cp3\n Port 1\n" + lab.ssh_config.read_text())
    assert "cp3" in write_variables(lab, folder, "--ssh-config", "ssh", exits=3)[1].stderr
    assert (folder / VARIABLES).read_bytes() == before


def test_reconcile_finishes_the_hop_sets_the_flag_and_waits_for_the_pool(lab, folder):
    reconcile = ("reconcile", "cluster.yaml")
    kubehop(lab, *reconcile, "--preview", "--out=plan.json", cwd=folder, exits=1)
    with skew_watched(lab) as seen:
        review = ("--plan=plan.json", "--markdown=run.md")
        done = kubehop(lab, *reconcile, *review, "--yes", cwd=folder, exits=4)
    assert "kubehop reconcile: paused" in (folder / "run.md").read_text()
    assert "Replace w1 by nodes with kubelet 1.32.3, joined with kubeadm 1.32.3" in done.stderr
    assert seen.breaches == []
    versions = real.running_versions(lab)
    assert versions.pop(("w1", "kubelet")) == "1.31.4"
    assert set(versions.values()) == {"1.32.3"}
    assert all(
        "--v=1" in real.argv(lab, node, layout.SCHEDULER) for node in real.control_planes(lab)
    )
    assert lab.ssh("w1", f"ls {layout.HOME}", check=False) == ""
    assert write_variables(lab, folder)[0] == {"cattle": "1.32.3", "empty": "1.32.3"}
    assert "0 to add, 2 to change, 0 to destroy" in tofu(folder, "plan")


def test_it_ends_once_the_node_is_replaced_and_then_writes_nothing(lab, folder):
    def writes():
        names = real.get(lab, "configmaps,daemonsets,deployments")["items"]
        versions = {
            o["metadata"]["uid"]: o["metadata"].get("generation")
            or o["metadata"]["resourceVersion"]
            for o in names
        }
        return versions, [
            lab.ssh(node, f"ls -lR --full-time {layout.HOME}") for node in real.control_planes(lab)
        ]

    lab.join("w2")
    lab.cut_power("w1")
    lab.kubectl("delete", "node/w1")
    kubehop(lab, "reconcile", "cluster.yaml", "--yes", cwd=folder)
    before = writes()
    with real.watching(lab, layout.api_path("lease")) as leases:
        assert "is as declared" in kubehop(lab, "reconcile", "cluster.yaml", cwd=folder).stdout
    assert writes() == before
    assert leases
    assert not [each for each in leases if "kubehop" in each["object"]["metadata"]["name"]]


def test_a_watching_run_has_a_hook_replace_a_node_that_falls_behind(lab, folder):
    """The Node is a stand-in with no machine, which an external pool does not need."""
    stale = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "stale", "labels": {"kubernetes.io/os": "linux"}},
        "status": {"nodeInfo": {"kubeletVersion": "v1.31.4"}},
    }
    hook = "policy: external, replace: 'echo $KUBEHOP_KUBELET; kubectl delete node $KUBEHOP_NODES'"
    (folder / "hooked.yaml").write_text(DECLARED.replace("policy: external", hook))
    args = ("reconcile", "hooked.yaml", "--watch", "--interval=1s", "--yes")
    argv = lab.command(*real.command(lab, *args))
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, env=lab.env, cwd=folder, **output) as run:
        try:
            next(line for line in run.stderr if "rendering" in line)
            lab.kubectl("create", "--filename=-", stdin=json.dumps(stale))
            said = list(takewhile(lambda line: "its nodes run" not in line, run.stderr))
        finally:
            run.kill()
    assert "1.32.3\n" in said
    assert "stale" not in lab.kubectl("get", "nodes")
