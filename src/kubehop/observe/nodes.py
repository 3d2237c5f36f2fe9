"""One node as it really is: its files, its processes, and what its API server and etcd say."""

import asyncio
import json

from cryptography import x509
from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.config.empty_fields import as_loaded
from kubehop.errors import RefusedError
from kubehop.etcd.client import EtcdClient
from kubehop.facts.endpoints import api_access, etcd_access, manifests_of, uses_only_own_etcd
from kubehop.facts.rotation import authorities_of
from kubehop.host.batch import Batch
from kubehop.host.inspect import inspect, read_certificate
from kubehop.host.scripts import script
from kubehop.host.transport import Host, Result, last_lines
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.machine import ApiServer, EtcdMember, Machine
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.hosts.runtimes import note_containerd

DEFAULT_PKI = "/etc/kubernetes/pki"
_ASK = '\nkube --request-timeout=5s "$@" </dev/null'


async def read_node(
    access: Access, snapshot: Snapshot, node: Node, *, for_plan: bool = False
) -> Node:
    """Read a node, and probe its API server and etcd. A failure is kept in `unreadable`."""
    try:
        if (known := access.just_read.get(node.name)) and node.ready:
            node = replace(node, machine=known.machine, apiserver=known.apiserver, etcd=known.etcd)
            return await probe_briefly(access.host(node), node) if node.apiserver else node
        return await probed(access, await read_machine(access, snapshot, node, for_plan=for_plan))
    except RefusedError as error:
        return replace(node, machine=None, unreadable=str(error))


async def probed(access: Access, node: Node) -> Node:
    """Probe a node that was read, if it has an API server."""
    if node.text(layout.path_of(layout.APISERVER)) is None:
        return node
    if node.machine and "kubectl" not in node.machine.binaries:
        await access.cache.find(access.host(node), node, node.kubelet, "kubectl")
    return await probe(access.host(node), replace(node, control_plane=True))


async def read_machine(
    access: Access, snapshot: Snapshot, node: Node, *, for_plan: bool = False
) -> Node:
    """Read only the node's files and processes."""
    host = access.host(node)
    pki = snapshot.certificates_dir if node.control_plane else DEFAULT_PKI
    if for_plan and not node.control_plane:
        batch = Batch(host)
        machine, _ = await asyncio.gather(inspect(batch, pki), note_containerd(batch, node))
    else:
        machine = await inspect(host, pki)
    require_identity(node, machine, snapshot.ca)
    return replace(node, machine=machine, unreadable="")


async def probe(host: Host, node: Node) -> Node:
    """Ask the node's own API server and etcd how they are, past any load balancer."""
    manifests = manifests_of(node)
    asking = [_apiserver(host, api_access(manifests))]
    members = [client.member() for client in etcd_clients(host, node)]
    answers: list[ApiServer | EtcdMember] = await concurrently([*asking, *members])
    return replace(
        node,
        apiserver=next(each for each in answers if isinstance(each, ApiServer)),
        etcd=tuple(each for each in answers if isinstance(each, EtcdMember)),
    )


async def probe_briefly(host: Host, node: Node) -> Node:
    """Confirm with two calls that a healthy node still is. In any doubt, `probe` makes all five.

    The API server's version and etcd's list of members stay as they were.
    """
    manifests, answers = manifests_of(node), (node.apiserver, *node.etcd)
    if node.etcd and all(a and not a.problem for a in answers) and uses_only_own_etcd(manifests):
        ready, member = await asyncio.gather(
            _ask(host, api_access(manifests), "/readyz"),
            etcd_clients(host, node)[0].confirmed(node.etcd[0]),
        )
        if member and not ready.status:
            return replace(node, etcd=(member,))
    return await probe(host, node)


async def read_configz(api: Api, name: str) -> Document:
    """Return the configuration that a node's kubelet says it runs with."""
    # Soon given up, also during a run: some API servers can never reach a kubelet.
    answer = await api.briefly().get(f"/api/v1/nodes/{name}/proxy/configz")
    return {"kind": "KubeletConfiguration", **as_loaded(answer.get("kubeletconfig", {}))}


def etcd_clients(host: Host, node: Node) -> list[EtcdClient]:
    return [EtcdClient(host, *each) for each in etcd_access(manifests_of(node)).items()]


async def _ask(host: Host, access: list[str], path: str) -> Result:
    return await host.run(script() + _ASK, *access, "get", "--raw", path, check=False)


async def _apiserver(host: Host, access: list[str]) -> ApiServer:
    version, ready = await concurrently(_ask(host, access, p) for p in ("/version", "/readyz"))
    try:
        reported = Version.reported(json.loads(version.stdout)["gitVersion"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return ApiServer(None, last_lines(version.stderr, 1) or "it gave no version")
    failing = [line for line in ready.stderr.split("\\n") if "[-]" in line] or [ready.stderr]
    return ApiServer(reported, last_lines(failing[0], 1) if ready.status else "")


def require_identity(node: Node, machine: Machine, ca: str) -> None:
    """Refuse if the machine is not this node. An address can lead to the wrong machine."""
    try:
        trusted = {read_certificate(c).digest for c in x509.load_pem_x509_certificates(ca.encode())}
    except ValueError:
        trusted = set()
    kubelet = machine.certificates.get("kubelet.conf")
    if trusted.isdisjoint(authorities_of(machine)):
        mismatch = "does not have this cluster's CA"
    elif not kubelet:
        mismatch = "has no kubelet certificate"
    elif kubelet.subject != f"system:node:{node.name}":
        mismatch = f"is {last_lines(kubelet.subject.removeprefix('system:node:'), 1)!r}"
    else:
        return
    raise RefusedError(
        f"{node.name}: the machine that SSH reached {mismatch}. Check its address in the "
        "ssh_config or the inventory, and --kubeconfig."
    )
