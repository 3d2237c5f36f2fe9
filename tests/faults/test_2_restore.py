"""The cluster that the sweep took from 1.32.3 to 1.33.4 goes back by a restore."""

import json
import subprocess

import pytest

from kubehop.lab.build.catalog import PAUSE_IMAGE
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import FIRST, SECOND, write
from tests.real_cluster import kubehop

pytestmark = pytest.mark.faults


def written(lab):
    listed = real.get(lab, "configmaps", "--selector=written")
    return {each["metadata"]["name"] for each in listed["items"]}


def revision(lab):
    listed = json.loads(lab.kubectl("get", "--raw", "/api/v1/namespaces?limit=1"))
    return int(listed["metadata"]["resourceVersion"])


def assert_restored(lab, objects, above, name):
    real.settle(lab)
    assert written(lab) == objects
    assert revision(lab) > above
    assert set(real.running_versions(lab).values()) == {FIRST}
    assert real.stored_config(lab)["kubernetesVersion"] == f"v{FIRST}"
    assert "kubehop-lock" not in lab.kubectl("get", "leases", real.SYSTEM)
    assert real.cordoned(lab) == []
    # It takes the controller-manager, the scheduler and the worker's kubelet.
    lab.kubectl("create", "deployment", name, f"--image={PAUSE_IMAGE}")
    lab.kubectl("rollout", "status", f"deployment/{name}", "--timeout=180s")


def test_an_upgrade_is_undone(lab):
    assert set(real.running_versions(lab).values()) == {SECOND}
    indexes = (lab.folder / "backups").glob("*/backup.json")
    folder = max(index for index in indexes if SECOND not in index.read_text()).parent
    write(lab, "after")
    seen = revision(lab)

    asked = kubehop(lab, "backup", "restore", folder, exits=3)
    assert "LOST" in asked.stdout
    assert written(lab) == {"before", "after"}

    done = real.as_json(lab, "backup", "restore", folder, "--yes")
    assert_restored(lab, {"before"}, seen, "first")
    assert list(done["oldData"]) == real.control_planes(lab)
    for node, path in done["oldData"].items():
        assert "db" in lab.ssh(node, f"ls {path}/member/snap").split()


def test_with_the_api_down_and_across_a_kill(lab):
    write(lab, "second")
    folder = real.as_json(lab, "backup", "create")["folder"]
    objects = written(lab)
    write(lab, "lost")
    seen, planes = revision(lab), real.control_planes(lab)
    for node in planes:
        lab.ssh(node, f"rm {layout.path_of(layout.APISERVER)} {layout.path_of(layout.ETCD)}")

    def serving():
        return next((node for node in planes if real.pid(lab, node, layout.APISERVER)), None)

    wait_for(serving, seconds=180)

    def unstopped():
        assert killed.poll() is None
        state = lab.ssh("cp1", f"cat {layout.HOME}/restore/state", check=False)
        return None if state.split()[-1:] in (["stopped"], ["started"]) else "cp1 to be stopped"

    command = lab.command(*real.command(lab, "backup", "restore", folder, "--yes"))
    with subprocess.Popen(command, env=lab.env, stdin=subprocess.DEVNULL) as killed:
        try:
            wait_for(unstopped, seconds=300)
        finally:
            killed.kill()
    assert "Finish the interrupted" in kubehop(lab, "backup", "restore", folder, "--yes").stdout
    assert_restored(lab, objects, seen, "second")


def test_pruning_takes_only_what_is_outgrown(lab):
    old, kubeadms = f"{layout.HOME}/bin/v1.31.4", "/etc/kubernetes/tmp/kubeadm-backup-etcd-1"
    lab.ssh("cp1", f"mkdir -p {old} {kubeadms}")
    pruned = real.as_json(lab, "backup", "prune", "--yes")
    assert {path for paths in pruned["nodes"].values() for path in paths} == {old}
    assert lab.ssh("cp1", f"ls {layout.HOME}/bin").split() == [f"v{FIRST}", f"v{SECOND}"]
    pruned = real.as_json(lab, "backup", "prune", "--kubeadm-backups", "--yes")
    assert kubeadms in pruned["nodes"]["cp1"]
    assert "kubeadm-backup" not in lab.ssh("cp1", "ls /etc/kubernetes/tmp")
