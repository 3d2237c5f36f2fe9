"""A restore of a real etcd that keeps its log outside its data folder."""

import pytest

from kubehop.model import layout

pytestmark = pytest.mark.real

WAL = "/var/lib/etcd/log"


async def test_the_restored_log_goes_to_the_wal_dir(pair):
    node, data = pair.cp, "--data-dir=/var/lib/etcd"
    pair.etcdctl("get", "a")
    node.sh("systemctl stop kubelet; flock /var/lib/etcd/member/snap/db true")
    node.sh(f"mv /var/lib/etcd/member/wal {WAL}")
    systemctl, path = node.folder / "bin/systemctl", layout.path_of(layout.ETCD)
    systemctl.write_text(systemctl.read_text().replace(data, f"{data} --wal-dir={WAL}"))
    node.put(path, node.read(path).replace(data, f"{data}\n    - --wal-dir={WAL}"))
    node.sh("systemctl restart kubelet")

    folder = await pair.back_up()
    pair.etcdctl("put", "after", "1")
    await pair.restore(folder)
    assert pair.etcdctl("get", "--prefix", "", "--keys-only").split() == [b"before"]
    [old] = node.folder.glob("data/log/kubehop-restore-*/*.wal")
    assert b"after" in old.read_bytes()
