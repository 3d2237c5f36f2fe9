"""Whether each node reaches the API at an endpoint, and what else names the old one."""

import re
from collections.abc import Iterable, Iterator

from kubehop.checks.files import other_pods
from kubehop.concurrently import concurrently
from kubehop.facts.endpoints import host_of, is_own_server
from kubehop.goals.rotate.endpoint.addresses import leads_to
from kubehop.host.transport import last_lines
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.text import listed
from kubehop.model.value import Document, to_json
from kubehop.observe.access import Access
from kubehop.observe.restore.cluster import ask

_SEARCHED = {
    "configmap": "/api/v1/configmaps",
    **{kind: f"/apis/apps/v1/{kind}s" for kind in ("daemonset", "deployment", "statefulset")},
}
_KUBEADMS = re.compile(r"configmap kube-\w+/(kubeadm-config|cluster-info|kube-proxy|kubehop-.*)")


async def check_reach(
    access: Access, nodes: Iterable[Node], endpoint: str, *, by_its_name: bool
) -> list[Finding]:
    """Ask from each node, as its kubelet would. The CA proves which cluster answers."""
    arguments = [f"--kubeconfig={layout.KUBELET_CONF}", f"--server=https://{endpoint}"]
    arguments += [] if by_its_name else ["--tls-server-name=kubernetes"]

    async def failure(node: Node) -> tuple[str, str]:
        assert node.machine
        host = access.host(node)
        if "kubectl" not in node.machine.binaries:
            await access.cache.find(host, node, node.kubelet, "kubectl")
        result = await ask(host, *arguments, "get", "--raw", "/version")
        return node.name, (last_lines(result.stderr, 1) or "no answer") if result.status else ""

    failures = await concurrently(failure(node) for node in nodes if node.machine)
    fix = "Bring that address up, with all API servers behind it. Keep the old one for now."
    return [
        checks.ENDPOINT_UNREACHABLE.blocker(name, f"It does not reach {endpoint}: {cause}", fix)
        for name, cause in failures
        if cause
    ]


async def check_other_users(access: Access, snapshot: Snapshot, old: str) -> list[Finding]:
    mention = re.compile(rf"(?<![\w.-]){re.escape(host_of(old))}(?![\w-]|\.\w)", re.IGNORECASE)
    users = list(_on_nodes(snapshot, mention))
    for kind, path in _SEARCHED.items():
        for each in await access.api.list(path, Document):
            name = f"{kind} {each['metadata']['namespace']}/{each['metadata']['name']}"
            content = to_json([each.get("data"), each.get("spec")]).decode().replace("\\n", " ")
            users += [name] if mention.search(content) and not _KUBEADMS.fullmatch(name) else []
    message, fix = f"It names {host_of(old)}.", "Change it before you retire that address."
    return [checks.OLD_ENDPOINT_IN_USE.warning(name, message, fix) for name in users]


def check_detours(snapshot: Snapshot, old: str, new: str) -> Iterator[Finding]:
    """Name the kubelets that use a third address. It may be a proxy or an alias for the old one."""
    nodes: dict[str, list[str]] = {}
    for node in snapshot.nodes:
        server = node.machine.servers.get("kubelet.conf") if node.machine else None
        if not server or leads_to(server, old) or leads_to(server, new):
            continue
        if not (node.control_plane and is_own_server(node, server)):
            nodes.setdefault(server, []).append(node.name)
    for server, names in nodes.items():
        yield checks.OLD_ENDPOINT_IN_USE.warning(
            f"{layout.KUBELET_CONF} on {listed(names)}",
            f"It names {server}, and stays as it is.",
            f"If that leads to {host_of(old)}, change it before you retire that address.",
        )


def _on_nodes(snapshot: Snapshot, mention: re.Pattern[str]) -> Iterator[str]:
    nodes: dict[str, list[str]] = {}
    for node in snapshot.nodes:
        for path, _, _ in other_pods(node.machine) if node.machine else ():
            if mention.search(node.text(path) or ""):
                nodes.setdefault(path, []).append(node.name)
    return (f"{path} on {listed(names)}" for path, names in nodes.items())
