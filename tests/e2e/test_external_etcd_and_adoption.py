"""The reported case beside an external etcd. Then its edits are adopted, and kubeadm keeps them."""

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import hand_edits
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file
from kubehop.model import layout
from tests import real_cluster as real
from tests import reported_case
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

PROFILING = "--contention-profiling=true"


@pytest.fixture(scope="module")
def lab():
    spec = Spec(
        *("1.31.4", 1, 0),
        upgrade_to=["1.32.3", "1.33.4"],
        external_etcd=True,
        second_address=True,
        spare=["cp2"],
    )
    with real.booted(spec) as running:
        yield running


def etcd_flags(lab):
    words = real.argv(lab, "cp1", layout.APISERVER)
    return [word for word in words if word.startswith(reported_case.ETCD_FLAGS)]


def test_the_reported_case(lab):
    def own_to_the_node(pod):
        pod["metadata"]["labels"]["address"] = lab.address("cp1")
        pod["spec"]["containers"][0]["command"].remove("--leader-elect=true")
        add_flags(PROFILING)(pod)

    reported_case.make(lab, "1.32.3")
    oidc = add_flags(hand_edits.ISSUER, "--oidc-client-id=kubernetes")
    edit_file(lab, "cp1", layout.path_of(layout.APISERVER), oidc)
    edit_file(lab, "cp1", layout.path_of(layout.SCHEDULER), own_to_the_node)
    edit_file(lab, "cp1", layout.KUBELET_CONFIG, lambda config: config.update(maxPods=200))
    await_flag(lab, "cp1", hand_edits.ISSUER)
    await_flag(lab, "cp1", PROFILING)
    real.settle(lab)
    lab.ssh("cp1", "systemctl restart kubelet")
    before = etcd_flags(lab), real.pid(lab, "etcd", "etcd")

    plan = as_json(lab, "upgrade", "apply", "1.32.3", "--yes")

    reported_case.assert_not_in_diff(plan)
    reported_case.assert_running(lab)
    real.assert_files_as_planned(lab, plan)
    assert len(before[0]) == 4
    assert (etcd_flags(lab), real.pid(lab, "etcd", "etcd")) == before
    assert set(real.running_versions(lab).values()) == {"1.32.3"}


def test_adoption_restarts_nothing_and_leaves_only_the_unstorable(lab):
    pids = real.fingerprint(lab)[1]
    done = kubehop(lab, "drift", "--adopt", "--yes")
    assert f"--patches {layout.PATCHES}" in done.stdout
    assert real.fingerprint(lab)[1] == pids
    assert lab.address("cp1") not in str(real.stored_config(lab))
    [left] = as_json(lab, "drift", exits=1)["edits"]
    assert (left["label"], left["live"]) == ("--leader-elect", None)


def test_an_adopted_patch_is_listed_and_can_be_taken_back(lab):
    [label] = as_json(lab, "drift", exits=1)["patched"]
    assert label["live"] == lab.address("cp1")
    kubehop(lab, "drift", "--adopt", "--drop-edit", label["id"], "--yes")
    drift = as_json(lab, "drift", exits=1)
    assert (drift["patched"], label in drift["edits"]) == ([], True)
    kubehop(lab, "drift", "--adopt", "--yes")


def test_plain_kubeadm_keeps_the_adopted_edits(lab):
    real.plain_kubeadm(lab, "1.33.4", f"--patches={layout.PATCHES}")
    real.settle(lab)
    assert real.running_versions(lab)["cp1", layout.APISERVER] == "1.33.4"
    reported_case.assert_running(lab)
    labels = real.manifest(lab, "cp1", layout.SCHEDULER)["metadata"]["labels"]
    assert labels["address"] == lab.address("cp1")
    assert "maxPods: 200" in lab.ssh("cp1", f"cat {layout.KUBELET_CONFIG}")


def test_a_joining_node_gets_the_shared_edits(lab):
    lab.join("cp2")
    assert hand_edits.ISSUER in real.argv(lab, "cp2", layout.APISERVER)
    assert PROFILING in real.argv(lab, "cp2", layout.SCHEDULER)
    assert real.get(lab, "node/cp2")["status"]["capacity"]["pods"] == "200"
    assert "address" not in real.manifest(lab, "cp2", layout.SCHEDULER)["metadata"]["labels"]
