"""The whole restore with the API down, on three real etcd members."""

import hashlib
import json
import subprocess
import tarfile
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from kubehop.errors import PartialError, RefusedError, UnreachableError
from kubehop.goals.restore import outsiders, stages
from kubehop.goals.restore.goal import restore_backup
from kubehop.host.mirror.client import Mirror
from kubehop.lab.shell import wait_for
from kubehop.model.events import ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.route import NodeVersions
from kubehop.model.records import BackupIndex, Whereabouts
from kubehop.model.value import to_json
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.restore.cluster import ask_etcd
from kubehop.plan.restore.planner import MARGIN
from tests.loopback import node_program, self_signed
from tests.restore.benches import Bench, etcd_image

pytestmark = pytest.mark.real

OLD = Version(1, 31, 4)


class DownApi:
    server = "https://down.invalid"

    def retrying_for(self, _):
        return self

    async def get(self, path):
        raise UnreachableError("The API is down.")

    async def find(self, path):
        return None

    async def list(self, *_, **__):
        return []


@pytest.fixture
def benches(tmp_path_factory, node_root, binaries):
    root = tmp_path_factory.mktemp("b")
    nodes = [Bench(name, root / name) for name in ("cp1", "cp2", "cp3", "w1")]
    peers = ",".join(f"{node.name}={node.peer}" for node in nodes[:3])
    authority, image = self_signed(root, "ca")[0], etcd_image(root / "image.tar", node_root)
    kubectl = binaries("1.32.3") / "kubectl"
    with ExitStack() as stack:
        yield [
            stack.enter_context(node.booted(peers, authority, node_root, kubectl, image))
            for node in nodes
        ]


def publish_kubelet(mirror):
    folder = mirror / f"release/v{OLD}/bin/linux/amd64"
    folder.mkdir(parents=True)
    program = f"#!/bin/sh\necho Kubernetes v{OLD}".encode()
    (folder / "kubelet").write_bytes(program)
    (folder / "kubelet.sha256").write_text(hashlib.sha256(program).hexdigest())


def back_up(folder, benches, etcdctl):
    folder.mkdir()
    etcdctl(benches[0], "snapshot", "save", folder / "etcd.db")
    for node in benches:
        with tarfile.open(folder / f"{node.name}.tar.gz", "w:gz") as archive:
            archive.add(node.folder / "kubernetes", "etc/kubernetes")
    digests = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in folder.iterdir()}
    versions = tuple(NodeVersions(node.name, True, OLD, OLD) for node in benches)
    index = BackupIndex(
        "uid", datetime.now(UTC), versions, digests, (Whereabouts("w1", None, OLD),)
    )
    (folder / "backup.json").write_bytes(to_json(index))


async def test_three_members_go_back_across_a_kill(benches, node_root, tmp_path, monkeypatch):
    def etcdctl(node, *args):
        command = [*node_program(node_root, "etcdctl"), f"--endpoints={node.url}", *args]
        return subprocess.run(command, capture_output=True, text=True)

    def state(node):
        wait_for(lambda: "etcd" if etcdctl(node, "get", "a").returncode else None, seconds=60)
        keys = etcdctl(node, "get", "--prefix", "", "--keys-only").stdout.split()
        return keys, json.loads(etcdctl(node, "get", "a", "-wjson").stdout)["header"]["revision"]

    async def await_etcd(run, restore, member):
        state(hosts[member.node])
        assert (await ask_etcd(hosts[member.node], member))[0] >= restore.attempt.revision

    async def start_one(run, restore, member):
        if member.node != "cp1":
            raise UnreachableError("The connection is gone.")
        await start(run, restore, member)

    hosts, start, folder = {node.name: node for node in benches}, stages.start, tmp_path / "backup"
    monkeypatch.setattr(stages, "await_member", await_etcd)
    benches = benches[:3]
    first = benches[0]
    publish_kubelet(tmp_path)
    state(first)
    etcdctl(first, "put", "before", "1")
    back_up(folder, benches, etcdctl)
    etcdctl(first, "put", "after", "1")
    _, seen = state(first)
    manifest = first.folder / "kubernetes/manifests/kube-apiserver.yaml"
    saved, ca = manifest.read_text(), (first.folder / "kubernetes/pki/ca.crt").read_bytes()
    manifest.write_text("ruined: [")

    async def restore(trusted=ca):
        async with Mirror(str(tmp_path)) as mirror:
            fleet = SimpleNamespace(host=lambda name, _: hosts[name], works_without_api=True)
            access, limits = Access(DownApi(), fleet, mirror, ignore), Limits(backup_dir=tmp_path)
            return await restore_backup(access, folder, limits, lambda _: True, trusted=trusted)

    with pytest.raises(RefusedError, match="may be another cluster's"):
        await restore(self_signed(tmp_path, "other")[0].read_bytes())

    monkeypatch.setattr(stages, "start", start_one)
    with pytest.raises(PartialError, match="cp2: its control plane is stopped"):
        await restore()
    monkeypatch.setattr(stages, "start", start)
    done = await restore()
    assert done.resumed
    assert {node.sh("kubelet").split()[-1] for node in hosts.values()} == {b"v1.31.4"}
    assert manifest.read_text() == saved
    assert (
        first.sh(f"cat /var/lib/kubehop/restore/{done.attempt.id}/etc/*/*/kube-api*")
        == b"ruined: ["
    )
    for node in benches:
        keys, revision = state(node)
        assert keys == ["before"]
        assert revision > seen + MARGIN
        assert "compacted" in etcdctl(node, "get", "before", f"--rev={seen}").stderr
        [old] = node.folder.glob("data/kubehop-restore-*/old/member/snap/db")
        assert b"after" in old.read_bytes()

    # With etcd down too, only the nodes' own records tell how high the revision has been.
    for node in benches:
        node.sh("systemctl stop kubelet")
    assert not (await restore()).resumed
    assert state(first)[1] >= revision + MARGIN
    assert len(list(first.folder.glob("data/kubehop-restore-*/old/member"))) == 2


async def test_one_member_comes_back_without_the_others(benches, node_root, tmp_path, monkeypatch):
    """cp2 is dead. cp3 lives, and is stopped for good."""

    def etcdctl(node, *args):
        command = [*node_program(node_root, "etcdctl"), f"--endpoints={node.url}", *args]
        return subprocess.run(command, capture_output=True, text=True)

    def await_write():
        wait_for(lambda: "etcd" if etcdctl(first, "put", "a", "1").returncode else None, seconds=60)

    async def await_etcd(*_):
        await_write()

    async def unreachable(*_, **__):
        raise UnreachableError("cp2: no route to host.")

    async def restore(*without):
        async with Mirror(str(tmp_path)) as mirror:
            fleet = SimpleNamespace(host=lambda name, _: hosts[name], works_without_api=True)
            access, limits = Access(DownApi(), fleet, mirror, ignore), Limits(backup_dir=tmp_path)
            ca = (first.folder / "kubernetes/pki/ca.crt").read_bytes()
            return await restore_backup(
                access, tmp_path / "backup", limits, lambda _: True, trusted=ca, without=without
            )

    hosts, (first, second, third, _) = {node.name: node for node in benches}, benches
    monkeypatch.setattr(stages, "await_member", await_etcd)
    monkeypatch.setattr(outsiders, "answering", AsyncMock(return_value=[]))
    publish_kubelet(tmp_path)
    await_write()
    back_up(tmp_path / "backup", benches[:3], etcdctl)
    etcdctl(first, "put", "after", "1")
    second.sh("systemctl stop kubelet")
    monkeypatch.setattr(second, "run", unreachable)

    with pytest.raises(RefusedError, match="--without cp2"):
        await restore()
    done = await restore("cp2", "cp3")
    assert [node.name for node in done.retired] == ["cp3"]
    assert etcdctl(first, "get", "--prefix", "", "--keys-only").stdout.split() == ["a"]
    assert len(etcdctl(first, "member", "list").stdout.splitlines()) == 1
    assert not list(third.folder.glob("kubernetes/manifests/*"))
    assert len(list(third.folder.glob("data/kubehop-removed-*/member/snap/db"))) == 1
