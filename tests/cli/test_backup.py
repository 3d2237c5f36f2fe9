import subprocess

import pytest

from kubehop.cli.commands import backup
from kubehop.cli.options.shared import Options
from kubehop.errors import InputError, RefusedError
from kubehop.files.backup_folder import superseded, verify
from tests.cli.backups import SEALED, saved
from tests.loopback import daemon, free_ports, listening, node_program


@pytest.mark.parametrize(
    ("name", "fault"),
    [("etcd.db", "etcd gave it"), ("n.tar.gz", "cannot be read"), ("../x", "not the name")],
)
def test_verify_names_the_fault(tmp_path, name, fault):
    with pytest.raises(RefusedError, match=fault):
        verify(saved(tmp_path, 1, data=SEALED[:-1], name=name))


def test_prune_keeps_the_newest_intact_backup_of_each_cluster(tmp_path):
    saved(tmp_path, 1), saved(tmp_path, 2), saved(tmp_path, 1, "b")
    (saved(tmp_path, 3) / "etcd.db").write_bytes(b"spoilt")
    backup.prune(
        keep=1, options=Options(backup_dir=tmp_path, kubeconfig=tmp_path / "none", yes=True)
    )
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a2", "a3", "b1"]
    with pytest.raises(InputError, match="always stays"):
        superseded(tmp_path, 0)


def test_a_snapshot_of_real_etcd_verifies(tmp_path, node_root):
    port, peer_port = free_ports(2)
    url, snapshot = f"http://127.0.0.1:{port}", tmp_path / "snapshot"
    etcd = [
        *node_program(node_root, "etcd"),
        f"--data-dir={tmp_path}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
    ]
    with daemon(etcd, tmp_path / "etcd.log", lambda: listening(port)):
        save = [f"--endpoints={url}", "snapshot", "save", snapshot]
        subprocess.run([*node_program(node_root, "etcdctl"), *save], check=True)
    assert list(verify(saved(tmp_path, 1, data=snapshot.read_bytes())).digests) == ["etcd.db"]


def test_a_restore_through_pods_is_refused_before_anything_is_read(kubehop):
    ran = kubehop("backup restore missing --transport pod")
    assert ran.code == 3
    assert "Pass --transport ssh" in ran.err
