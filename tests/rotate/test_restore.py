"""A backup from before a rotation, or from its midst, restores on a cluster in memory."""

import pytest

from kubehop.files.backup_folder import INDEX
from kubehop.goals.restore.goal import restore_backup
from kubehop.model.planning.limits import Limits
from tests.goals import commands, kills
from tests.memory import access, kubeadm
from tests.memory.secured import build, chains, servers
from tests.rotate.runs import (
    ONE,
    ROTATIONS,
    after,
    assert_sound_again,
    findings_of,
    follow,
    killed_after,
    originals_on,
    run,
)


def back_up(cluster, folder):
    kills.run(commands.BACK_UP, cluster, folder / "saved")
    [index] = folder.glob(f"saved/*/{INDEX}")
    cluster.api.create("configmaps", {"metadata": {"name": "later", "namespace": "kube-system"}})
    return index.parent


def restore(cluster, backup):
    follow(cluster)
    limits, trusted = Limits(backup_dir=backup.parent), cluster.authority.encode()
    access.run(
        cluster,
        lambda opened: restore_backup(opened, backup, limits, lambda _: True, trusted=trusted),
    )
    cluster.wait(10)
    assert "later" not in cluster.api.objects["configmaps"]


def keys_of(cluster):
    machine = cluster.machines["cp1"]
    return servers.token_keys(machine), servers.encryption_keys(machine)


@pytest.mark.parametrize("name", ["encryption-key", "service-account-key"])
def test_the_old_key_is_back(name, tmp_path):
    cluster = build.cluster(*ONE)
    if name == "encryption-key":
        run(ROTATIONS[name], cluster, tmp_path)
    backup, old = back_up(cluster, tmp_path), keys_of(cluster)
    run(ROTATIONS[name], cluster, tmp_path)
    assert keys_of(cluster) != old
    restore(cluster, backup)
    assert keys_of(cluster) == old
    assert_sound_again(cluster)


def test_the_present_cas_and_endpoint_stay(tmp_path):
    cluster = build.cluster(*ONE)
    backup = back_up(cluster, tmp_path)
    run(commands.ENDPOINT, cluster, tmp_path)
    run(commands.CAS, cluster, tmp_path)
    restore(cluster, backup)
    assert_sound_again(cluster)
    assert originals_on(cluster.machines["cp1"], cluster) == {"pki/sa.key", "pki/sa.pub"}
    texts = [
        text
        for each in cluster.api.objects["configmaps"].values()
        for text in each["data"].values()
    ]
    assert cluster.secured.originals.isdisjoint(chains.blocks(chains.unfolded("".join(texts))))
    assert build.ENDPOINT not in "".join(texts)
    assert (
        build.NEW_NAME in kubeadm.stored_document(cluster, "kubeadm-config")["controlPlaneEndpoint"]
    )


def test_a_backup_from_the_midst_does_not_open_the_rotation_again(tmp_path):
    cluster = after("trust", commands.CAS)
    backup = back_up(cluster, tmp_path)
    run(commands.CAS, cluster, tmp_path)
    restore(cluster, backup)
    assert originals_on(cluster.machines["cp1"], cluster) == {"pki/sa.key", "pki/sa.pub"}
    assert_sound_again(cluster)


@pytest.mark.parametrize(("name", "stage"), [("ca", "sign"), ("endpoint", "switch")])
def test_an_open_rotation_of_certificates_goes_on_afterwards(name, stage, tmp_path):
    cluster = build.cluster(*ONE)
    backup = back_up(cluster, tmp_path)
    cluster = killed_after(stage, ROTATIONS[name], cluster, tmp_path)
    restore(cluster, backup)
    assert findings_of(cluster)["RotationOpen"].subject == name
    run(ROTATIONS[name], cluster, tmp_path)
    assert_sound_again(cluster)


def test_an_open_move_of_the_endpoint_can_still_be_aborted(tmp_path):
    cluster = build.cluster(*ONE)
    backup, stored = back_up(cluster, tmp_path), kubeadm.stored_document(cluster, "kubeadm-config")
    cluster = killed_after("switch", commands.ENDPOINT, cluster, tmp_path)
    restore(cluster, backup)
    run(commands.aborting(commands.ENDPOINT), cluster, tmp_path)
    assert kubeadm.stored_document(cluster, "kubeadm-config") == stored
    assert_sound_again(cluster)


def test_an_open_rotation_of_a_key_goes_with_the_key(tmp_path):
    cluster = build.cluster(*ONE)
    backup, old = back_up(cluster, tmp_path), keys_of(cluster)
    cluster = killed_after("reissue", commands.TOKEN_KEY, cluster, tmp_path)
    restore(cluster, backup)
    assert keys_of(cluster) == old
    assert_sound_again(cluster)


def test_a_backup_from_the_midst_of_a_keys_rotation_can_finish_it(tmp_path):
    cluster = after("promote", commands.ENCRYPTION_KEY)
    backup = back_up(cluster, tmp_path)
    run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    new = keys_of(cluster)
    restore(cluster, backup)
    run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert keys_of(cluster) == new
    assert_sound_again(cluster)
