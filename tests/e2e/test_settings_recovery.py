"""Changes of settings that are killed, that meet a hand edit, and that name a dead registry."""

import json

import pytest

from kubehop import yamlio
from kubehop.lab.build.oci import ImageStore
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file, runs_with
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import kill_at
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

MANIFEST = layout.path_of(layout.SCHEDULER)
DEAD = "10.77.0.1:9"
"""A closed port in the lab's own network."""


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3"])) as running:
        yield running


def words(done):
    return " ".join(f"{done.stdout} {done.stderr}".split())


def cut_off(lab, name, value):
    """The node finishes its swap alone, and nothing is stored. Returns the last revision."""
    revisions = as_json(lab, "config", "history")["revisions"]
    kill_at(lab, "cp1: stopping", "config", "set", f"scheduler.extraArgs.{name}={value}", "--yes")
    await_flag(lab, "cp1", f"--{name}={value}")
    pending = f"ls {layout.HOME}/job/pending"
    wait_for(lambda: "the job" if lab.ssh("cp1", pending, check=False) else None, seconds=120)
    assert name not in str(real.stored_config(lab))
    return revisions[-1]["number"] if revisions else 0


def test_a_killed_change_is_seen_and_taken_back(lab):
    last = cut_off(lab, "kube-api-qps", 70)
    way_back = f"kubehop config rollback {last}"
    assert way_back in words(kubehop(lab, "status"))
    assert way_back in words(kubehop(lab, "config", "history"))
    drift = kubehop(lab, "drift", "-o", "json", exits=1).stdout
    assert "UnfinishedChange" in drift
    assert "--kube-api-qps" not in drift
    assert way_back in words(kubehop(lab, "upgrade", "plan", "1.32.3", exits=3))
    other = ("config", "set", "kubelet.containerLogMaxFiles=4", "--yes")
    assert way_back in words(kubehop(lab, *other, exits=3))

    kubehop(lab, "config", "rollback", last, "--yes")
    assert not runs_with(lab, "cp1", "--kube-api-qps=70")
    assert "UnfinishedChange" not in kubehop(lab, "status").stdout


def test_a_killed_change_is_taken_back_by_unset_or_finished_by_apply(lab):
    cut_off(lab, "kube-api-burst", 120)
    kubehop(lab, "config", "unset", "scheduler.extraArgs.kube-api-burst", "--yes")
    assert not runs_with(lab, "cp1", "--kube-api-burst=120")

    cut_off(lab, "kube-api-burst", 130)
    kubehop(lab, "config", "apply", "--yes")
    assert runs_with(lab, "cp1", "--kube-api-burst=130")
    assert real.changed_keys(lab) == {"scheduler.extraArgs.kube-api-burst"}
    assert "kube-api-burst" in str(real.stored_config(lab))


def test_a_setting_replaces_a_hand_edit_and_a_rollback_brings_it_back(lab):
    key = "scheduler.extraArgs.v"
    edit_file(lab, "cp1", MANIFEST, add_flags("--v=1"))
    await_flag(lab, "cp1", "--v=1")

    def mirror_pod():
        pods = real.get(lab, "pods", "-l", "component=kube-scheduler")["items"]
        commands = [pod["spec"]["containers"][0]["command"] for pod in pods]
        return None if any("--v=1" in each for each in commands) else "the mirror pod"

    wait_for(mirror_pod, seconds=120)
    kubehop(lab, "config", "set", f"{key}=2", "--yes")
    assert runs_with(lab, "cp1", "--v=2")
    kubehop(lab, "config", "rollback", "--yes")
    assert runs_with(lab, "cp1", "--v=1")
    wait_for(mirror_pod, seconds=120)
    assert kubehop(lab, "config", "get", key).stdout == "1\n"
    kubehop(lab, "config", "unset", key, "--yes")
    assert "--v=1" not in real.argv(lab, "cp1", layout.SCHEDULER)


def test_a_rollback_takes_an_edit_out_of_the_config_maps(lab):
    def stored(name, entry):
        return yamlio.load(real.get(lab, "configmap", name)["data"][entry], name)

    def store(name, entry, document):
        patch = json.dumps({"data": {entry: yamlio.dump(document)}})
        lab.kubectl("-n", "kube-system", "patch", "configmap", name, "--type=merge", "-p", patch)

    places = (("kubeadm-config", "ClusterConfiguration"), ("kubelet-config", "kubelet"))
    cluster, kubelet = before = [stored(*place) for place in places]
    arguments = [*cluster["scheduler"].get("extraArgs", ()), {"name": "v", "value": "3"}]
    store(*places[0], cluster | {"scheduler": {"extraArgs": arguments}})
    store(*places[1], kubelet | {"containerLogMaxFiles": 7})
    kubehop(lab, "config", "apply", "--yes")
    assert runs_with(lab, "cp1", "--v=3")
    assert "containerLogMaxFiles: 7" in lab.ssh("w1", f"cat {layout.KUBELET_CONFIG}")

    kubehop(lab, "config", "rollback", "--yes")
    assert not runs_with(lab, "cp1", "--v=3")
    assert "containerLogMaxFiles" not in lab.ssh("w1", f"cat {layout.KUBELET_CONFIG}")
    assert [stored(*place) for place in places] == before
    kubehop(lab, "drift")


def test_a_kubelets_hand_edit_is_told_and_unset(lab):
    def capacity():
        return lab.kubectl("get", "node/w1", "-o", "jsonpath={.status.capacity.pods}")

    edit_file(lab, "w1", layout.KUBELET_CONFIG, lambda config: config.update(maxPods=250))
    lab.ssh("w1", "systemctl restart kubelet")
    wait_for(lambda: None if capacity() == "250" else "the hand edit", seconds=60)
    real.settle(lab)
    assert as_json(lab, "config", "get", "kubelet.maxPods") == {"cp1": 110, "w1": 250}
    kubehop(lab, "config", "unset", "kubelet.maxPods", "--yes")
    wait_for(lambda: None if capacity() == "110" else "the default", seconds=60)


def test_an_addons_new_image_is_pulled_before_its_pods_roll(lab):
    repository = "10.77.0.1:10/served"
    ImageStore(lab.binaries_dir).tag("coredns", f"{repository}/coredns:v1.11.3")
    done = kubehop(lab, "config", "set", f"dns.imageRepository={repository}", "--yes")
    for node in lab.nodes:
        assert f"{node}: 1.31.4 is staged" in done.stderr
        assert f"{repository}/coredns:" in lab.ssh(node, "ctr --namespace k8s.io images list -q")


def test_a_registry_that_does_not_answer_stops_nothing(lab):
    """With no crictl, kubeadm pulls what its config names."""
    lab.ssh("cp1", "mv /usr/local/bin/crictl /root")
    try:
        history = as_json(lab, "config", "history")
        before = real.fingerprint(lab), real.pid(lab, "cp1", layout.ETCD)
        done = kubehop(lab, "config", "set", f"imageRepository={DEAD}/k8s", "--yes", exits=3)
    finally:
        lab.ssh("cp1", "mv /root/crictl /usr/local/bin")
    assert (real.fingerprint(lab), real.pid(lab, "cp1", layout.ETCD)) == before
    assert as_json(lab, "config", "history") == history
    assert "cannot be pulled" in words(done)
    assert "connection refused" in words(done)
    assert "--waive ImagePull" in words(done)
