"""The text output of `status`, `drift` and `pools`."""

from collections.abc import Collection, Sequence

from kubehop.checks.hosts.disks import size_text
from kubehop.model.layout import PATCHES
from kubehop.model.status import (
    Adopted,
    Disagreement,
    Drift,
    EtcdStatus,
    NodeStatus,
    Overridden,
    PoolStatus,
    Status,
)
from kubehop.report.diff import edit_lines, place
from kubehop.report.plan import addon_lines, finding_lines
from kubehop.report.settings import expiry_lines
from kubehop.report.terminal import Line, heading, names, paragraph, styled, table, value
from kubehop.report.values import block_lines, needs_block

_PLACES = {
    "kubeadm-config": "Into kubeadm-config",
    "kubelet-config": "Into kubelet-config",
    "patch": f"Into patch files in {PATCHES}",
    "unstorable": "kubeadm cannot store these, so they remain drift",
    "left out": "Left as hand edits, until `kubehop config apply --drop-edit ID` removes them",
}
_NODE_HEADER = ("NODE", "STATE", "KUBELET", "APISERVER", "CONTROLLER", "SCHEDULER", "ETCD")
_FURTHER = (
    "`kubehop drift` lists hand edits. `kubehop upgrade plan VERSION` shows what would block an "
    "upgrade or a drain."
)


def status_lines(status: Status) -> list[Line]:
    """Show the nodes, etcd, the addons, the skew headroom and the findings."""
    if status.outage:
        return _outage_lines(status)
    lines = table([_NODE_HEADER, *map(_row, status.nodes)], header=True)
    external = {m.endpoint: m for node in status.nodes if len(node.etcd) > 1 for m in node.etcd}
    if external:
        rows = [
            (m.endpoint, m.version or "?", _role(m.leader, m.problem)) for m in external.values()
        ]
        lines += [*heading("External etcd"), *table(rows, indent=2)]
    lines += _database_lines(status.etcd)
    lines += [*heading("Addons"), *addon_lines(status.addons), ""]
    lines.append(f"kubeadm-config names {status.stored or 'no exact version'}.")
    if behind := [n.name for n in status.nodes if status.stored and n.kubelet < status.stored]:
        lines += paragraph(f"These nodes have an older kubelet: {names(behind)}.", indent=0)
    if status.furthest and status.stored and status.furthest <= status.stored.series:
        warning = f"Skew is at its limit: the next minor must wait for {names(status.limited_by)}."
        lines += paragraph(warning, 0, "yellow")
    elif status.furthest:
        lines += paragraph(
            f"Skew headroom: the control plane can reach {status.furthest} with no worker touched "
            f"(limited by {names(status.limited_by)}).",
            indent=0,
        )
    if status.skips:
        lines.append(f"Stored skips: {', '.join(status.skips)}.")
    if status.run:
        lines += paragraph(f"A run is under way: {status.run}.", 0, "yellow")
    lines += expiry_lines(status.first_to_expire)
    lines += [*finding_lines(status.findings), "", *paragraph(_FURTHER, 0, "dim")]
    return [*lines, *unread_lines([node.name for node in status.nodes if node.unread])]


def _outage_lines(status: Status) -> list[Line]:
    rows = [(name, "?", *rest) for name, _, *rest in map(_row, status.nodes)]
    return [
        *paragraph("The API cannot be read, so only control-plane nodes are shown.", 0, "yellow"),
        *paragraph(status.outage.partition(" Check that")[0], 0, "dim"),
        "",
        *table([_NODE_HEADER, *rows], header=True),
        *_database_lines(status.etcd),
        *finding_lines(status.findings),
    ]


def _database_lines(members: Sequence[EtcdStatus]) -> list[Line]:
    if not members:
        return []
    header = ("MEMBER", "SIZE", "IN USE", "QUOTA", "FULL", "ALARMS")
    rows = table([header, *map(_database_row, members)], indent=2, header=True)
    return [*heading("etcd databases"), *rows]


def _database_row(member: EtcdStatus) -> tuple[str, ...]:
    name = member.node or member.endpoint
    quota = size_text(member.quota) if member.quota else "none"
    if member.quota_source == "default" and not member.node:
        quota += " (assumed)"  # The flags of an external member cannot be read.
    if member.size is None or member.used is None:
        return name, "?", "?", quota, "?", "?"
    full = f"{member.size / member.quota:.0%}" if member.quota else "-"
    alarms = ", ".join(member.alarms) or "none"
    return name, size_text(member.size), size_text(member.used), quota, full, alarms


def unread_lines(nodes: Collection[str]) -> list[Line]:
    """Say that a report is incomplete, if some nodes could not be read."""
    warning = f"Incomplete, so the exit code is 3: {names(nodes)} could not be read."
    return ["", *paragraph(warning, 0, "yellow")] if nodes else []


def drift_lines(drift: Drift) -> list[Line]:
    """Show the hand edits, and every other way in which nodes differ from the stored config."""
    lines: list[Line] = [styled("Hand edits", "bold")] if drift.edits else ["No hand edits."]
    lines += edit_lines(drift.edits)
    if drift.patched:
        lines += [*heading("Set by patches"), *edit_lines(drift.patched)]
    if drift.disagreements:
        lines += heading("Control-plane nodes disagree")
    for each in drift.disagreements:
        lines.append(styled(f"  {place(each.target, ())} {each.label}", "cyan"))
        lines += _disagreement_lines(each)
    lines += _overridden_lines(drift.overridden)
    if drift.unloaded:
        lines += heading("Files that differ from what is running")
    for file in drift.unloaded:
        lines += [styled(f"  {file.node}:{file.path}", "cyan"), *paragraph(file.reason, 4)]
    if drift.unread:
        lines += heading("Nodes that could not be read")
    lines += [line for reason in drift.unread.values() for line in paragraph(reason)]
    return [*lines, *finding_lines(drift.unfinished), *unread_lines(drift.unread)]


def _disagreement_lines(disagreement: Disagreement) -> list[Line]:
    values = disagreement.values
    if not needs_block(*values.values()):
        spell = _content if disagreement.file else value
        return table([(node, spell(setting)) for node, setting in values.items()], indent=4)
    lines: list[Line] = []
    for node, setting in values.items():
        if needs_block(setting):
            lines += [styled(f"    {node}"), *block_lines(setting, 8)]
        else:
            lines.append(styled(f"    {node}  {value(setting)}"))
    return lines


def _content(number: object) -> str:
    return "missing" if number is None else f"content {number}"


def _overridden_lines(overridden: Sequence[Overridden]) -> list[Line]:
    groups: dict[tuple[str, str, bool], list[str]] = {}
    for each in overridden:
        groups.setdefault((each.field, each.source, each.hides), []).append(each.node)
    lines = heading("Kubelet settings made outside the config file") if groups else []
    for (field, source, hides), nodes in groups.items():
        lines += paragraph(f"{field} on {names(nodes)}: {source}")
        if hides:
            lines += paragraph("The config file asks for another value.", 4, "yellow")
    return lines


def adoption_lines(adopted: Sequence[Adopted]) -> list[Line]:
    """Show where each hand edit is stored, and the files that a joining node then needs."""
    lines: list[Line] = [] if adopted else ["No hand edits."]
    for where, title in _PLACES.items():
        placed = [each for each in adopted if each.place == where]
        lines += heading(title) if placed else []
        for reason in dict.fromkeys(each.reason for each in placed):
            lines += edit_lines(each.edit for each in placed if each.reason == reason)
            lines += paragraph(reason, 4, "yellow")
    if any(each.place == "patch" for each in adopted):
        lines += ["", f"Plain kubeadm keeps the patches when given: --patches {PATCHES}"]
    return [*lines, *_joining_lines(adopted)]


def _joining_lines(adopted: Sequence[Adopted]) -> list[Line]:
    sources: dict[str, dict[str, None]] = {}
    for each in adopted:
        for path in each.files:
            sources.setdefault(path, {}).update(dict.fromkeys(each.edit.nodes))
    if not sources:
        return []
    rows = [
        (path, f"from {names(nodes)}" if nodes else "") for path, nodes in sorted(sources.items())
    ]
    lines = [*heading("Files that a joining node needs"), *table(rows, indent=2)]
    lines += paragraph("kubeadm does not copy them. Put them on the node before `kubeadm join`.")
    return lines


def pool_lines(pools: Sequence[PoolStatus]) -> list[Line]:
    rows = [(p.name, p.policy, len(p.nodes), p.kubelet, p.kubeadm) for p in pools]
    lines = table(
        [("POOL", "POLICY", "NODES", "NEW KUBELET", "JOIN WITH KUBEADM"), *rows], header=True
    )
    return [*lines, *(f"{pool.name} is held: {pool.held}." for pool in pools if pool.held)]


def _row(node: NodeStatus) -> tuple[object, ...]:
    state = "Ready" if node.ready else "NotReady"
    if node.cordoned:
        state += ",cordoned"
    if node.unread:
        state += ",unread"
    unknown = "?" if node.control_plane else "-"
    parts = (node.apiserver, node.controller_manager, node.scheduler)
    etcd = "external" if node.etcd else str(node.etcd_image or unknown)
    if len(node.etcd) == 1:
        [member] = node.etcd
        etcd = f"{member.version or '?'} {_role(member.leader, member.problem)}"
    return (node.name, state, node.kubelet, *(part or unknown for part in parts), etcd)


def _role(leader: bool, problem: str) -> str:
    if problem:
        return "UNHEALTHY"
    return "leader" if leader else "healthy"
