"""The cluster as a restore finds it. Its API and its etcd may be down."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.etcd.client import EtcdClient
from kubehop.facts.endpoints import etcd_access
from kubehop.host.inspect import inspect
from kubehop.host.job import follow_job
from kubehop.host.scripts import script
from kubehop.host.transport import Host, Result
from kubehop.kube.connection.credentials import authority_of
from kubehop.kube.connection.kubeconfig import read_kubeconfig
from kubehop.model.cluster.machine import Machine
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Found, Member
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.nodes import require_identity
from kubehop.plan.restore.planner import read_state

_ARCHES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}
_DIGEST_SECONDS = 600


class Installed(NamedTuple):
    """What a machine says of itself where no Node can be asked."""

    arch: str
    kubelet_path: str
    kubelet: Version | None
    restore: str
    """The line that its last restore has left."""


async def find_node(access: Access, node: Node, pki: str, ca: str) -> Found:
    """Wait for the node's job to end, and read the node. A failure is kept in `unreadable`."""
    try:
        host = access.host(node)
        machine = await inspect(host, pki)
        require_identity(node, machine, ca)
        if machine.job:
            access.working(node.name, "waiting for an earlier run's job")
            await follow_job(host, lambda _: None)
            machine = await inspect(host, pki)
        installed = await read_installed(host, machine)
    except RefusedError as error:
        return Found(replace(node, machine=None, unreadable=str(error)))
    if not installed.kubelet_path.startswith("/"):
        return Found(replace(node, unreadable=f"{node.name} has no kubelet. Install one."))
    node = replace(node, machine=machine, arch=installed.arch or node.arch)
    return Found(node, installed.kubelet_path, installed.kubelet, *read_state(installed.restore))


async def read_installed(host: Host, machine: Machine) -> Installed:
    binary = machine.binaries.get("kubelet")
    result = await host.run(script("restoring"), "read", binary.path if binary else "")
    state, arch, path, version = [*result.text.split("\n"), "", "", ""][:4]
    return Installed(_ARCHES.get(arch, ""), path, Version.reported(version.split(" ")[-1]), state)


async def look_at(host: Host, paths: Collection[str]) -> dict[str, str]:
    """Tell what is at each path: a file's SHA-256, `folder`, `socket`, `device` or `absent`."""
    ordered = sorted(paths)
    result = await host.run(script("restoring"), "look", *ordered, timeout=_DIGEST_SECONDS)
    return dict(zip(ordered, result.text.split(), strict=False))


async def ask(host: Host, *arguments: str) -> Result:
    """Run the node's kubectl. A failure is returned, not raised."""
    return await host.run(script("restoring"), "kube", *arguments, check=False)


async def ask_etcd(host: Host, member: Member) -> tuple[int, tuple[str, ...]]:
    """Return a member's revision and its peers' names, or 0 and none. It needs no quorum."""
    [(endpoint, reach)] = etcd_access(member.manifests).items()
    return await EtcdClient(host, endpoint, reach).position()


def trusted_by(kubeconfig: Path | None, context: str | None) -> bytes:
    """Return a kubeconfig's CAs. With the API down, only they tell which cluster is meant."""
    return authority_of(read_kubeconfig(kubeconfig, context)).encode()


def certificates(pem: bytes) -> Sequence[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return ()
