"""The ways into a cluster in memory: a `Transport`, a session for the API client, and a mirror."""

import asyncio
import base64
import hashlib
import tempfile
from contextlib import nullcontext
from email.utils import format_datetime
from functools import cache
from pathlib import Path

import httpx
import msgspec

from kubehop.diff.redact.vault import open_vault
from kubehop.errors import UnreachableError
from kubehop.host.mirror.client import Mirror
from kubehop.host.transport import CommandError
from kubehop.kube.client import Api
from kubehop.kube.connection.kubeconfig import Cluster as Entry
from kubehop.kube.connection.session import RejectedError
from kubehop.model import layout
from kubehop.model.events import ignore
from kubehop.observe import connection
from kubehop.observe.access import Access
from tests.memory import pki
from tests.memory.api_server import StatusError
from tests.memory.machine import Machine, program
from tests.memory.scripts import writing
from tests.memory.scripts.shell import Shell, handler_of, lines
from tests.memory.secured.chains import Login, decoded

RELEASES = ("1.31.4", "1.32.3", "1.33.4")
BINARIES = ("kubeadm", "kubectl", "kubelet", *layout.STATIC_PODS[1:])


def run(cluster, work, listener=ignore):
    """Return the result of `await work(access)`, as one command of kubehop would run it."""

    async def command():
        open_vault()
        api, mirror = Api(Session(cluster)), Mirror(mirror_folder().name)
        return await work(Access(api, Transport(cluster), mirror, listener))

    return cluster.clock.run(command())


def connection_to(cluster, monkeypatch):
    """Return a `Connection` that leads there, for the Python API and the command line."""
    transport, api = Transport(cluster), Api(Session(cluster))
    monkeypatch.setattr(connection, "SshTransport", lambda *_: nullcontext(transport))
    monkeypatch.setattr(connection, "connect", lambda *_: nullcontext(api))
    monkeypatch.setattr(asyncio, "run", cluster.clock.run)
    return connection.Connection(binaries=mirror_folder().name)


class Session:
    """It stands for `kube.connection.session.Session`, so the API client is the real one."""

    socket = None

    def __init__(self, cluster):
        self._cluster, self.authority, self._expired = (
            cluster,
            cluster.authority,
            cluster.login_expired,
        )
        self._login = cluster.secured.login if cluster.secured else ""
        [only, *others] = (each for each in cluster.machines.values() if each.control_plane)
        self.server = f"https://{'10.77.0.1' if others else only.address}:6443"
        self.cluster = Entry(self.server)

    async def log_in_as(self, user, source):
        pem = base64.b64decode(user.client_certificate_data).decode()
        self._expired = pki.read(pem).expires < self._cluster.clock.now
        self._login = pem + decoded(user.client_key_data or "")

    @property
    def has_only_a_token(self):
        return not self._login

    async def also_trust(self, authorities):
        self.authority += "" if authorities in self.authority else authorities

    def rejection(self):
        return RejectedError("The API server rejected the credentials.")

    async def send(self, method, path, fresh, slow, params, content, headers, stream=False):
        cluster = self._cluster
        await asyncio.sleep(0)
        cluster.catch_up()
        if not cluster.serving():
            raise httpx.ConnectError("Connection refused")
        login = Login(self.authority, self._login)
        if self._expired or (cluster.secured and not cluster.secured.lets_in(cluster, login)):
            return httpx.Response(401)
        body = msgspec.json.decode(content) if content else None
        try:
            code, answer = 200, cluster.serve(method, path, params or {}, body)
        except StatusError as error:
            code, answer = error.code, error.body
        date = {"Date": format_datetime(cluster.clock.now, usegmt=True)}
        return httpx.Response(code, headers=date, content=msgspec.json.encode(answer))


class Transport:
    works_without_api = True
    local_node = None

    def __init__(self, cluster):
        self._cluster = cluster
        self.hosts = {each.address: Host(cluster, each) for each in cluster.machines.values()}

    def host(self, name, address):
        for host in self.hosts.values():
            if (address or name) in (host.name, *host.machine.addresses):
                return host
        return Host(self._cluster, Machine(name, address, None, (), {}, reachable=False))

    def listed(self):
        return []

    def unmatched(self, nodes):
        return [], []

    async def why_unusable(self):
        return ""


class Host:
    def __init__(self, cluster, machine):
        self.cluster, self.machine, self.name = cluster, machine, machine.name

    async def run(self, script, *args, stdin=b"", timeout=120, check=True):
        await asyncio.sleep(0)
        self._require_reachable()
        self.cluster.catch_up()
        data = stdin.read_bytes() if isinstance(stdin, Path) else stdin
        result = Shell(self.cluster, self.machine, data).run(script, *args)
        if check and result.status:
            raise CommandError(self.name, result)
        return result

    async def stream(self, script, *args):
        if handler_of(script) is not writing.job:
            yield (await self.run(script, *args)).stdout
            return
        job, (verb, ident) = self.machine.job, args
        assert verb == "follow"
        self._require_reachable()
        assert ident in ("", job.id), "another run's job has taken this one's place"
        begun = list(job.journal)
        yield lines(begun).encode()
        while job.pending:
            await asyncio.sleep(max(1, job.due - self.cluster.clock.elapsed))
            self.cluster.catch_up()
        yield (lines(job.journal[len(begun) :]) + job.report).encode()

    async def served_certificate(self, address, port):
        process = self.machine.processes.get({6443: layout.APISERVER, 10250: "kubelet"}[port])
        return pki.as_der(process.certificate) if process else None

    def _require_reachable(self):
        if not self.machine.reachable:
            raise UnreachableError(f"{self.name}: no route to host.")


@cache
def mirror_folder():
    """Return a temporary folder that is laid out like dl.k8s.io. It lasts until Python exits."""
    folder = tempfile.TemporaryDirectory(prefix="kubehop-mirror-")
    for version in RELEASES:
        binaries = Path(folder.name, f"release/v{version}/bin/linux/amd64")
        binaries.mkdir(parents=True)
        for name in BINARIES:
            content = program(name, version).encode()
            (binaries / name).write_bytes(content)
            (binaries / f"{name}.sha256").write_text(hashlib.sha256(content).hexdigest())
    return folder
