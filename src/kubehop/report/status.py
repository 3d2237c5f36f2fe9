"""`status` and `drift` for people."""

from collections.abc import Collection, Sequence

from kubehop.model.layout import PATCHES
from kubehop.model.status import Adopted, Drift, NodeStatus, Overridden, PoolStatus, Status
from kubehop.report.diff import edit_lines, place
from kubehop.report.plan import addon_lines, finding_lines
from kubehop.report.settings import expiry_lines
from kubehop.report.terminal import Line, heading, names, paragraph, styled, table, value

_PLACES = {
    "kubeadm-config": "Into kubeadm-config",
    "kubelet-config": "Into kubelet-config",
    "patch": f"Into patch files in {PATCHES}",
    "unstorable": "kubeadm cannot store these, so they remain drift",
    "left out": "Left as hand edits, until `kubehop config apply --drop-edit ID` removes them",
}
_FURTHER = (
    "`kubehop drift` lists hand edits, and `kubehop upgrade plan VERSION` what would block an "
    "upgrade or a drain."
)


def status_lines(status: Status) -> list[Line]:
    header = ("NODE", "STATE", "KUBELET", "APISERVER", "CONTROLLER", "SCHEDULER", "ETCD")
    lines = table([header, *map(_row, status.nodes)], header=True)
    external = {m.endpoint: m for node in status.nodes if len(node.etcd) > 1 for m in node.etcd}
    if external:
        rows = [
            (m.endpoint, m.version or "?", _role(m.leader, m.problem)) for m in external.values()
        ]
        lines += [*heading("External etcd"), *table(rows, indent=2)]
    lines += [*heading("Addons"), *addon_lines(status.addons), ""]
    lines.append(f"kubeadm-config names {status.stored or 'no exact version'}.")
    if behind := [n.name for n in status.nodes if status.stored and n.kubelet < status.stored]:
        lines += paragraph(f"Kubelets yet to be upgraded to it: {names(behind)}.", indent=0)
    if status.furthest and status.stored and status.furthest <= status.stored.series:
        said = f"Skew is at its limit: the next minor must wait for {names(status.limited_by)}."
        lines += paragraph(said, 0, "yellow")
    elif status.furthest:
        lines += paragraph(
            f"Skew headroom: the control plane can reach {status.furthest} with no worker touched "
            f"(limited by {names(status.limited_by)}).",
            indent=0,
        )
    if status.skips:
        lines.append(f"Stored skips: {', '.join(status.skips)}.")
    lines += paragraph(f"A run is under way: {status.run}.", 0, "yellow") if status.run else []
    lines += expiry_lines(status.first_to_expire)
    lines += [*finding_lines(status.findings), "", *paragraph(_FURTHER, 0, "dim")]
    return [*lines, *unread_lines([node.name for node in status.nodes if node.unread])]


def unread_lines(nodes: Collection[str]) -> list[Line]:
    said = f"Incomplete, so the exit code is 3: {names(nodes)} could not be read."
    return ["", *paragraph(said, 0, "yellow")] if nodes else []


def drift_lines(drift: Drift) -> list[Line]:
    lines: list[Line] = [styled("Hand edits", "bold")] if drift.edits else ["No hand edits."]
    lines += edit_lines(drift.edits)
    lines += [*heading("Set by patches"), *edit_lines(drift.patched)] if drift.patched else []
    lines += heading("Control-plane nodes disagree") if drift.disagreements else []
    for each in drift.disagreements:
        lines.append(styled(f"  {place(each.target, ())} {each.label}", "cyan"))
        shown = _content if each.file else value
        lines += table([(node, shown(said)) for node, said in each.values.items()], indent=4)
    lines += _overridden_lines(drift.overridden)
    lines += heading("Not what runs") if drift.unloaded else []
    for file in drift.unloaded:
        lines += [styled(f"  {file.node}:{file.path}", "cyan"), *paragraph(file.reason, 4)]
    lines += heading("Unknown") if drift.unread else []
    lines += [line for reason in drift.unread.values() for line in paragraph(reason)]
    return [*lines, *finding_lines(drift.unfinished), *unread_lines(drift.unread)]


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
    lines: list[Line] = [] if adopted else ["No hand edits."]
    for where, title in _PLACES.items():
        placed = [each for each in adopted if each.place == where]
        lines += heading(title) if placed else []
        for reason in dict.fromkeys(each.reason for each in placed):
            lines += edit_lines(each.edit for each in placed if each.reason == reason)
            lines += paragraph(reason, 4, "yellow")
    if any(each.place == "patch" for each in adopted):
        lines += ["", f"Plain kubeadm keeps the patches when given: --patches {PATCHES}"]
    return lines


def pool_lines(pools: Sequence[PoolStatus]) -> list[Line]:
    rows = [(p.name, p.policy, len(p.nodes), p.kubelet, p.kubeadm) for p in pools]
    lines = table(
        [("POOL", "POLICY", "NODES", "NEW KUBELET", "JOIN WITH KUBEADM"), *rows], header=True
    )
    return [*lines, *(f"{pool.name} is held: {pool.held}." for pool in pools if pool.held)]


def _row(node: NodeStatus) -> tuple[object, ...]:
    state = ("Ready" if node.ready else "NotReady") + (",cordoned" if node.cordoned else "")
    state += ",unread" if node.unread else ""
    unknown = "?" if node.control_plane else "-"
    parts = (node.apiserver, node.controller_manager, node.scheduler)
    etcd = "external" if node.etcd else unknown
    if len(node.etcd) == 1:
        [member] = node.etcd
        etcd = f"{member.version or '?'} {_role(member.leader, member.problem)}"
    return (node.name, state, node.kubelet, *(part or unknown for part in parts), etcd)


def _role(leader: bool, problem: str) -> str:
    return "UNHEALTHY" if problem else "leader" if leader else "healthy"
