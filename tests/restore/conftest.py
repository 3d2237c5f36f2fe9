"""One control-plane bench and one worker, with `backup create` and `backup restore` on them."""

import base64
import hashlib
import json
import shutil
import tarfile
from contextlib import ExitStack
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.errors import UnreachableError
from kubehop.goals.restore import stages
from kubehop.goals.restore.goal import restore_backup
from kubehop.host.inspect import inspect
from kubehop.host.mirror.client import Mirror
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from kubehop.model.cluster.machine import ApiServer
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Backup
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.report.restore import consequences
from kubehop.steps.context import Run
from kubehop.steps.preparation.backup import back_up
from tests.loopback import self_signed
from tests.plan.example import cluster
from tests.restore.benches import Bench, etcd_image

OLD = Version(1, 31, 4)


class DownApi:
    """It tells only the revision, which a backup asks for."""

    server = "https://down.invalid"

    def retrying_for(self, _):
        return self

    async def get(self, path, **_):
        if path == "/api/v1/namespaces":
            return {"metadata": {"resourceVersion": "1"}}
        raise UnreachableError("The API is down.")

    async def find(self, path):
        return None

    async def list(self, *_, **__):
        return []


class Pair:
    def __init__(self, cp, worker, folder, node_root):
        self.cp, self.worker, self.folder, self.node_root = cp, worker, folder, node_root
        self.backups, self.question, self.events = folder / "backups", "", []
        self.publish_kubelet(f"#!/bin/sh\necho Kubernetes v{OLD}".encode())

    def publish_kubelet(self, program):
        release = self.folder / f"release/v{OLD}/bin/linux/amd64"
        release.mkdir(parents=True, exist_ok=True)
        (release / "kubelet").write_bytes(program)
        (release / "kubelet.sha256").write_text(hashlib.sha256(program).hexdigest())

    def etcdctl(self, *args, stdin=b""):
        def down():
            return "etcd" if self.cp.etcdctl(self.node_root, "get", "a").returncode else None

        wait_for(down, seconds=60)
        done = self.cp.etcdctl(self.node_root, *args, stdin=stdin)
        assert not done.returncode, done.stderr
        return done.stdout

    def mount(self, host_path, at, *flags, kind="DirectoryOrCreate"):
        """Give the API server a volume and flags."""
        path = layout.path_of(layout.APISERVER)
        pod = yamlio.load(self.cp.read(path), path)
        [container], name = pod["spec"]["containers"], base64.b32encode(at.encode()).decode()
        pod["spec"]["volumes"].append({"name": name, "hostPath": {"path": host_path, "type": kind}})
        container["volumeMounts"].append({"name": name, "mountPath": at, "readOnly": True})
        container["command"] += flags
        self.cp.put(path, yamlio.dump(pod))

    def access(self, mirror):
        hosts = {"cp1": self.cp, "w1": self.worker}
        transport = SimpleNamespace(host=lambda name, _: hosts[name], works_without_api=True)
        return Access(DownApi(), transport, mirror, self.events.append)

    async def back_up(self):
        self.etcdctl("put", "before", "1")
        worker = Node("w1", False, None, "amd64", {}, OLD, True, False, False, "")
        machine = await inspect(self.cp, "/etc/kubernetes/pki")
        cp = replace(worker, name="cp1", control_plane=True, machine=machine)
        nodes = (replace(cp, apiserver=ApiServer(OLD)), worker)
        snapshot = replace(cluster(), nodes=nodes, taken=datetime.now(UTC))
        run = Run(self.access(None), snapshot, Limits(backup_dir=self.backups), lambda _: False)
        return await back_up(run, Backup(etcd=True, files=True))

    async def restore(self, folder, meanwhile=lambda: None):
        """`meanwhile` runs while the question is open."""

        def approve(restore):
            self.question = "\n".join(consequences(restore))
            meanwhile()
            return True

        ca = self.cp.sh("cat /etc/kubernetes/pki/ca.crt")
        async with Mirror(str(self.folder)) as mirror:
            limits = Limits(backup_dir=self.backups)
            return await restore_backup(self.access(mirror), folder, limits, approve, trusted=ca)

    def assert_untouched(self):
        assert self.cp.sh(f"ls {layout.MANIFESTS}/etcd.yaml")
        assert not list(self.cp.folder.glob("data/kubehop-restore-*/old"))

    def repack(self, folder, keeps, extra=None):
        """Rewrite cp1's archive with the files that `keeps` takes, and those under `extra`."""
        archive, old = folder / "cp1.tar.gz", self.folder / "old.tar.gz"
        shutil.move(archive, old)
        with tarfile.open(old) as source, tarfile.open(archive, "w:gz") as target:
            for entry in filter(lambda each: keeps(f"/{each.name}"), source.getmembers()):
                target.addfile(entry, source.extractfile(entry))
            for path in extra.iterdir() if extra else ():
                target.add(path, path.name)
        index = json.loads((folder / "backup.json").read_text())
        index["digests"][archive.name] = hashlib.sha256(archive.read_bytes()).hexdigest()
        (folder / "backup.json").write_text(json.dumps(index))


@pytest.fixture(scope="session")
def image(tmp_path_factory, node_root):
    return etcd_image(tmp_path_factory.mktemp("image") / "image.tar", node_root)


@pytest.fixture
def pair(tmp_path_factory, node_root, binaries, image, monkeypatch):
    async def await_etcd(*_):
        made.etcdctl("get", "a")

    root = tmp_path_factory.mktemp("p")
    cp, worker = Bench("cp1", root / "cp1"), Bench("w1", root / "w1")
    authority, kubectl = self_signed(root, "ca")[0], binaries("1.32.3") / "kubectl"
    monkeypatch.setattr(stages, "await_member", await_etcd)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        for node in (cp, worker):
            stack.enter_context(node.booted(f"cp1={cp.peer}", authority, node_root, kubectl, image))
        made = Pair(cp, worker, root, node_root)
        yield made
