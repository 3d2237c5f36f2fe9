"""The last lines of every plan: what restarts, what drains, what the API does, and how long."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import assert_never

from kubehop.model.layout import APISERVER, THE_KUBELET
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Kubeadm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
    disturbs_control_plane,
)
from kubehop.plan.nodes.static_pods import stops_api
from kubehop.report.duration import expected_seconds
from kubehop.report.terminal import Line, count, heading, labelled, names, rough_time


@dataclass
class _Disruption:
    """What the steps of a plan do to things that are running."""

    control_planes: int
    restarts: dict[str, set[str]] = field(default_factory=dict)
    """By what restarts, the nodes where it does. "" stands for nodes that only the run finds."""
    rollouts: set[str] = field(default_factory=set)
    """The DaemonSets and Deployments whose pods are replaced."""
    drains: list[str] = field(default_factory=list)
    """A node is here once for each of its drains."""
    commands: set[str] = field(default_factory=set)
    """The nodes that run the user's command."""
    replaced_pools: set[str] = field(default_factory=set)
    api_server_stops: int = 0
    api_outages: int = 0
    """Those stops during which no other API server can serve."""
    mends_api: bool = False
    plane_names: tuple[str, ...] = ()

    def add(self, step: Step | Kubeadm) -> None:
        """Count one step, without the steps inside it."""
        match step:
            case Swap():
                kubelet = [THE_KUBELET] if step.kubelet else []
                for part in (*step.restart, *step.readers, *kubelet):
                    self.restarts.setdefault(part, set()).add(step.node)
                if APISERVER in step.restart:
                    self.api_server_stops += 1
                if stops_api(step, self.control_planes):
                    self.api_outages += 1
            case Roll():
                if step.drain:
                    self.drains.append(step.node)
                if step.upkeep:
                    self._add_upkeep(step.node, step.upkeep)
            case Update():
                if _replaces_pods(step):
                    self.rollouts.add(step.key)
            case Replace():
                self.replaced_pools.add(step.pool.name)
            case Action():
                for part in step.restarts:
                    self.restarts.setdefault(part, set()).add(step.node)
                self.mends_api |= APISERVER in step.restarts and not step.swaps
                if disturbs_control_plane(step):
                    self.api_server_stops += 1
                if stops_api(step, self.control_planes):
                    self.api_outages += 1
            case Backup() | Confirm() | Kubeadm() | Workers() | SwitchAddons():
                pass
            case _:
                assert_never(step)

    def _add_upkeep(self, node: str, upkeep: Upkeep) -> None:
        if upkeep.script:
            self.commands.add(node)
        if upkeep.runtime:
            self.restarts.setdefault("containerd", set()).add(node)
        if upkeep.reboot != "never":
            self.restarts.setdefault("the machine", set()).add(node)
        if node in self.plane_names and (upkeep.runtime or upkeep.reboot != "never"):
            self.api_server_stops += 1
            self.api_outages += self.control_planes in (1, 2)


def summary_lines(plan: Plan, limits: Limits) -> list[Line]:
    """Sum up the plan of any goal. These lines go just above the question."""
    if plan.is_empty:
        return []
    disruption = _Disruption(len(plan.control_planes), plane_names=plan.control_planes)
    for step in (step for hop in plan.hops for step in hop.all_steps):
        disruption.add(step)
    seconds = expected_seconds(plan, limits)
    return summary_of(
        restarts=_restarts(disruption),
        drains=_drains(disruption),
        api=_api(disruption),
        time=f"{rough_time(seconds)}, plus any downloads and waits",
    )


def summary_of(*, restarts: list[str], drains: list[str], api: str, time: str) -> list[Line]:
    """Lay out a summary."""
    rows = {"Restarts": restarts, "Drains": drains, "API": [api], "Time": [time]}
    return [*heading("Summary"), *labelled(rows)]


def _replaces_pods(update: Update) -> bool:
    before, after = (side.get("spec", {}).get("template") for side in (update.before, update.after))
    return bool(before != after)


def _restarts(disruption: _Disruption) -> list[str]:
    """Name what restarts. Parts that restart on the same nodes share a line."""
    parts_by_nodes: dict[tuple[str, ...], list[str]] = {}
    for part, nodes in disruption.restarts.items():
        parts_by_nodes.setdefault(tuple(sorted(nodes)), []).append(part)
    lines = [f"{names(parts)} {_where(nodes)}" for nodes, parts in parts_by_nodes.items()]
    if disruption.rollouts:
        lines.append(f"the pods of {names(sorted(disruption.rollouts))}")
    if disruption.commands:
        lines.append(
            f"whatever your command restarts, as root on {names(sorted(disruption.commands))}"
        )
    return lines or ["nothing"]


def _where(nodes: Sequence[str]) -> str:
    if not (known := [node for node in nodes if node]):
        return "wherever needed"
    return f"on {names(known)}" + (", and on other nodes where needed" if "" in nodes else "")


def _drains(disruption: _Disruption) -> list[str]:
    lines = []
    if nodes := sorted(set(disruption.drains)):
        total = len(disruption.drains)
        repeats = f" ({total:,} drains in all)" if total > len(nodes) else ""
        lines.append(f"{count(len(nodes), 'node')}: {names(nodes)}{repeats}")
    if disruption.replaced_pools:
        lines.append(f"the external pools to replace: {names(sorted(disruption.replaced_pools))}")
    lines = lines or ["no node"]
    if disruption.restarts.get(THE_KUBELET, set()).difference(nodes):
        lines.append("Where a kubelet restarts with no drain, a pod may move to keep its budget.")
    return lines


def _api(disruption: _Disruption) -> str:
    if disruption.api_outages:
        cause = "there is one control-plane node"
        if disruption.control_planes > 1:
            cause = "etcd has only two members"
        times = "once" if disruption.api_outages == 1 else f"{disruption.api_outages} times"
        return f"goes away {times}, because {cause}. Workloads keep running."
    if disruption.mends_api:
        return "serves only while etcd has quorum and one API server is ready"
    if not disruption.api_server_stops:
        return "stays up"
    if not disruption.control_planes:  # A plan from a file that does not list them.
        return "stays up only if other control-plane nodes serve while one restarts"
    return "stays up: one API server stops serving at a time, and the others serve"
