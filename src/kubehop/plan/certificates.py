"""Which certificates lack a configured name, and the plan that renews them all."""

import ipaddress
from collections.abc import Iterable, Mapping, Sequence

from kubehop.checks.health import require_control_plane
from kubehop.checks.suite import check_plan
from kubehop.checks.waivers import apply_waivers
from kubehop.config.convert import locate
from kubehop.diff.pods import flags
from kubehop.facts.versions import require_one_version, stored_version
from kubehop.model.cluster.machine import signer_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, ETCD, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import Step, Swap, Workers
from kubehop.model.status import CertificateStatus
from kubehop.model.value import Document
from kubehop.plan.nodes.kubelet_certificate import renew_serving
from kubehop.plan.nodes.readers import readers_note, readers_of_renewed
from kubehop.plan.nodes.static_pods import in_swap_order
from kubehop.plan.settings.unfinished import check_unfinished

NAMES = {
    "apiserver": ("apiServer", "certSANs"),
    "etcd-server": ("etcd", "local", "serverCertSANs"),
    "etcd-peer": ("etcd", "local", "peerCertSANs"),
}
"""By kubeadm's name for a certificate, where a ClusterConfiguration lists its extra names."""
USERS = {"apiserver": APISERVER, "etcd-server": ETCD, "etcd-peer": ETCD}


def served_names(node: Node, name: str) -> tuple[str, ...] | None:
    found = node.machine.certificates.get(name.replace("-", "/")) if node.machine else None
    return found.names if found else None


def to_reissue(
    node: Node,
    old: Document,
    new: Document,
    pending: bool,
    by_hand: Mapping[str, Iterable[str]] | None = None,
) -> dict[str, tuple[str, ...]]:
    """Return the names for each certificate that must change. Names that were added by hand stay.

    `by_hand` has those of them that `old` lists too.
    """
    wanted = {}
    for name, path in NAMES.items():
        before, after = (_normal(_listed(cluster, path)) for cluster in (old, new))
        if (present := served_names(node, name)) is None or (before == after and not pending):
            continue
        own = _normal([node.name, node.address or "", "localhost", "127.0.0.1"])
        own.update((by_hand or {}).get(name, ()))
        names = (_normal(present) - (before - after - own)) | after
        if names != _normal(present):
            wanted[name] = tuple(sorted(names))
    return wanted


def unlisted_names(
    node: Node, old: Sequence[Document], new: Document
) -> dict[str, tuple[str, ...]]:
    """Return, by certificate, the names of `new` that it has and that no `old` config lists."""
    unlisted = {}
    for name, path in NAMES.items():
        listed = _normal(host for cluster in old for host in _listed(cluster, path))
        present = _normal(served_names(node, name) or ())
        if hosts := (present & _normal(_listed(new, path))) - listed:
            unlisted[name] = tuple(sorted(hosts))
    return unlisted


def certificates_of(node: Node) -> list[CertificateStatus]:
    if not (machine := node.machine):
        return []
    statuses = []
    for name, each in machine.certificates.items():
        renewal = "kubehop" if signer_of(name) in machine.signers else "external CA"
        if name == signer_of(name):
            renewal = "never"
        elif name == "kubelet.conf":
            renewal = "the kubelet"
        statuses.append(CertificateStatus(node.name, name, each.expires, each.names, renewal))
    return statuses


def plan_renewal(snapshot: Snapshot, waivers: tuple[str, ...]) -> Plan:
    require_control_plane(snapshot)
    require_one_version(snapshot)
    version, steps, findings, notes = stored_version(snapshot), list[Step](), [], []
    for node in in_swap_order(snapshot.control_planes):
        statuses = certificates_of(node)
        renewable = any(each.renewal == "kubehop" for each in statuses)
        if external := [each.name for each in statuses if each.renewal == "external CA"]:
            findings.append(
                checks.EXTERNAL_CA.finding(
                    node.name,
                    f"The key that signs {', '.join(external)} is not on the node.",
                    "Have them signed where that key is.",
                    blocks=not renewable,
                )
            )
        own = tuple(part for part in STATIC_PODS if node.document(part))
        if renewable:
            readers = readers_of_renewed(snapshot, node)
            steps.append(Swap(node.name, version, (), restart=own, renew=True, readers=readers))
            notes += readers_note(readers)
    kubelets, left_out = _renew_kubelets(snapshot)
    if kubelets:
        notes.append("Each kubelet that restarts makes a new self-signed serving certificate.")
    hops = (Hop(version, (*steps, *kubelets), (), tuple(dict.fromkeys(notes))),)
    request = Request(version, waivers=waivers)
    findings += [*left_out, *check_unfinished(snapshot, blocking=False)]
    findings += check_plan(snapshot, hops)
    return Plan(
        snapshot.uid,
        request,
        Route((), 0, 0, ()),
        stages=(),
        hops=hops,
        edits=(),
        addons=(),
        skipped=(),
        findings=tuple(apply_waivers(findings, request)),
        control_planes=tuple(node.name for node in snapshot.control_planes),
    )


def _renew_kubelets(snapshot: Snapshot) -> tuple[list[Step], list[Finding]]:
    """A worker that is down must not hold up the control plane's certificates, so it is named."""
    steps: list[Step] = []
    workers, left_out = [], []
    servers = (flags(node.document(APISERVER) or {}, APISERVER) for node in snapshot.control_planes)
    pinned = any("--kubelet-certificate-authority" in each for each in servers)
    for node in snapshot.nodes:
        if not node.control_plane and (node.unreadable or (node.machine and not node.ready)):
            check = checks.NODE_UNREADABLE if node.unreadable else checks.NODE_NOT_READY
            message = f"Its kubelet's certificate is not renewed. {node.unreadable}".strip()
            fix = "Mend the node, and run this again."
            left_out.append(check.warning(node.name, message, fix, waivable=False))
        elif roll := renew_serving(node):
            if pinned:
                message = "Its kubelet's certificate is not renewed: no API server would trust it."
                fix = "Have it signed by the CA of --kubelet-certificate-authority."
                left_out.append(checks.EXTERNAL_CA.warning(node.name, message, fix))
            elif node.control_plane:
                steps.append(roll)
            else:
                workers.append(roll)
    return [*steps, Workers(tuple(workers))] if workers else steps, left_out


def _listed(cluster: Document, path: Iterable[str]) -> list[str]:
    holder, key = locate(cluster, ".".join(path))
    return list(holder.get(key) or ())


def _normal(names: Iterable[str]) -> set[str]:
    def spelled(name: str) -> str:
        try:
            return str(ipaddress.ip_address(name))
        except ValueError:
            return name.lower()

    return set(map(spelled, names))
