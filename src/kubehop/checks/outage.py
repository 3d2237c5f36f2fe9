"""Why a cluster is down, and which command mends it. Causes are named, and not their effects."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kubehop.checks.health import control_plane_problems, unfinished_jobs
from kubehop.checks.hosts.certificates import how_to_renew
from kubehop.checks.hosts.disks import size_text
from kubehop.facts.expiry import KUBELET_CLIENT, expired_vitals, kubelet_has_expired
from kubehop.facts.membership import members_of, quorum_of
from kubehop.model import layout
from kubehop.model.cluster.environment import Disk
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, ETCD
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.text import listed

_FULL_BYTES = 128 * 2**20  # etcd allocates a log file of 64 MB ahead of the one in use.


class Symptoms(NamedTuple):
    disks: tuple[Disk, ...]
    logs: Mapping[str, str]
    """The last lines of each of the node's `stopped_parts`."""


def diagnose(snapshot: Snapshot, symptoms: Mapping[str, Symptoms]) -> list[Finding]:
    """Explain an outage, from a snapshot of the control-plane nodes alone."""
    nodes, expired = snapshot.control_planes, list(check_expired(snapshot))
    findings = [*expired, *unfinished_jobs(snapshot), *snapshot.warnings]
    findings += [each for node in nodes for each in _full_disks(node, symptoms[node.name])]
    if not expired:  # They would stop every component, and no probe could tell more.
        findings += [each for node in nodes for each in _stopped(snapshot, node, symptoms)]
    findings += _lost_quorum(snapshot, by_expiry=bool(expired))
    if snapshot.etcd_is_full:
        findings += [each for each in control_plane_problems(nodes) if "defrag" in each.fix]
    findings = findings or control_plane_problems(nodes)
    if not expired and any(node.apiserver and not node.apiserver.problem for node in nodes):
        findings.append(
            checks.API_UNREACHABLE.warning(
                snapshot.server,
                "An API server is ready on its own node, but cannot be used from here.",
                "Check the load balancer and the network. If your login has expired, run "
                "`kubehop certs renew --write-kubeconfig FILE`.",
            )
        )
    findings += [
        checks.NODE_UNREADABLE.warning(name, reason, "")
        for name, reason in snapshot.unreached.items()
    ]
    return [replace(each, severity="warning") for each in findings]


def check_expired(snapshot: Snapshot) -> Iterator[Finding]:
    """Name the expired certificates that stop a node. Those with one cure share a finding."""
    for node in snapshot.nodes:
        if not (machine := node.machine):
            continue
        by_fix: dict[str, list[str]] = {}
        for name in expired_vitals(node, snapshot.taken):
            by_fix.setdefault(how_to_renew(machine, name), []).append(name)
        if kubelet_has_expired(node, snapshot.taken):
            by_fix.setdefault("Run `kubehop certs renew`.", []).append(KUBELET_CLIENT)
        for fix, names in by_fix.items():
            first = min(machine.certificates[name].expires for name in names)
            message = f"These certificates have expired, from {first:%Y-%m-%d}: {listed(names)}."
            yield checks.CERTIFICATE_EXPIRED.blocker(node.name, message, fix)


def stopped_parts(node: Node) -> list[str]:
    """Name the first of the kubelet, etcd and the API server that should run, and does not."""
    processes = node.machine.processes if node.machine else {}
    has_etcd = node.text(layout.path_of(ETCD)) is not None
    needed = ("kubelet", *([ETCD] if has_etcd else []), APISERVER)
    return [part for part in needed if part not in processes][:1]


def _stopped(snapshot: Snapshot, node: Node, symptoms: Mapping[str, Symptoms]) -> Iterator[Finding]:
    for part in stopped_parts(node):
        subject, path = f"{part} on {node.name}", layout.path_of(part)
        if part == APISERVER and not all(member.serves_reads for member in node.etcd):
            continue  # It exits for want of etcd.
        if part == "kubelet":
            fix = "Correct what it names, and run `systemctl restart kubelet`."
        elif node.text(path) is not None:
            fix = f"Correct {path}, or go back to a backup with `kubehop backup restore`."
        elif any(path in each.message for each in snapshot.warnings):
            continue
        else:
            fix = f"Put {path} back, as with `kubehop backup restore`."
        log = symptoms[node.name].logs.get(part)
        message = f"It does not run. Its last log lines:\n{log}" if log else "It does not run."
        yield checks.COMPONENT_DOWN.warning(subject, message, fix)


def _full_disks(node: Node, symptoms: Symptoms) -> Iterator[Finding]:
    for disk in symptoms.disks:
        if disk.free < _FULL_BYTES:
            yield checks.DISK_SPACE.warning(
                f"{node.name}:{disk.mount}",
                f"It has {size_text(disk.free)} free, and holds the data of {listed(disk.uses)}.",
                "Make room. These are safe to delete: /etc/kubernetes/tmp, "
                f"{layout.HOME}/bin, and old logs. Then run `systemctl restart kubelet`.",
            )


def _lost_quorum(snapshot: Snapshot, by_expiry: bool) -> Iterator[Finding]:
    members, nodes = members_of(snapshot), snapshot.control_planes
    if not members or any(member.serves_reads for node in nodes for member in node.etcd):
        return
    up = [n.name for n in nodes if n.machine and (by_expiry or ETCD in n.machine.processes)]
    if len(members) > 1 and len(up) < quorum_of(members):
        yield checks.QUORUM_LOST.warning(
            "etcd",
            f"{len(up)} of its {len(members)} members can be seen to run, and it needs "
            f"{quorum_of(members)}.",
            "Bring the others back. If their data is gone for good, run "
            f"`kubehop etcd recover --from {(up or [nodes[0].name])[0]}`.",
        )
