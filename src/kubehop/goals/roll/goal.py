"""Roll the hosts: the control plane one at a time, and then the workers through the scheduler."""

import secrets
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.checks.health import if_gone, require_control_plane
from kubehop.checks.suite import check_plan
from kubehop.engine.goal import Goal, Planned
from kubehop.errors import InputError
from kubehop.facts.pools import is_external
from kubehop.facts.upkeep import upkeep_left
from kubehop.model import layout, selector
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import Roll, Step, Workers
from kubehop.model.records import Checkpoint
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe_after_reboots
from kubehop.observe.hosts.upkeep import read_readiness
from kubehop.observe.workloads import with_workloads
from kubehop.plan.nodes.static_pods import in_swap_order
from kubehop.plan.stages import plan_of, stage_of, whole_backup

_OCCASION, _WORK, _SELECTOR = "occasion", "work", "selector"


@dataclass(frozen=True)
class RollHosts(Goal[Planned]):
    upkeep: Upkeep
    """With no `occasion`, each run that has ended is followed by a new one."""
    selector: str = ""
    waivers: tuple[str, ...] = ()
    backup: bool = True

    name = "nodes-roll"
    purpose = "nodes roll"
    keeps_checkpoint = True
    plans_own_backups = True

    def resumes(self, checkpoint: Checkpoint) -> bool:
        """Go on with a roll of the same work. One that has only its end left keeps its nodes."""
        is_open = not checkpoint.finished or checkpoint.baseline.get(_SELECTOR) == self.selector
        return is_open and checkpoint.baseline.get(_WORK) == self.upkeep.description

    async def observe(self, access: Access) -> Snapshot:
        return await observe_after_reboots(access, self._is_chosen)

    async def plan(
        self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None
    ) -> Planned:
        require_control_plane(snapshot)
        occasion = checkpoint.baseline[_OCCASION] if checkpoint else secrets.token_hex(8)
        upkeep = replace(self.upkeep, occasion=self.upkeep.occasion or occasion)
        nodes = [
            n for n in snapshot.nodes if self._is_chosen(n) and not is_external(n, access.pools)
        ]
        if not nodes:
            raise InputError(f"No node matches {self.selector!r}. Check the selector.")
        draft = self._plan(snapshot, nodes, upkeep)
        snapshot = await with_workloads(access, snapshot, draft)
        snapshot = replace(snapshot, readiness=await read_readiness(access, snapshot, draft))
        findings = check_plan(snapshot, draft.hops)
        for node in nodes:
            if node.unreadable:
                fix = f"Fix that, or leave it out with --selector. {if_gone(node.name)}"
                findings.append(checks.NODE_UNREADABLE.blocker(node.name, node.unreadable, fix))
        plan = plan_of(snapshot, draft.hops, findings, self.waivers, draft.backup)
        baseline = {_OCCASION: occasion, _WORK: upkeep.description, _SELECTOR: self.selector}
        leaves = self._leaves(checkpoint)
        return Planned(snapshot, plan, baseline=baseline, leaves_checkpoint=leaves)

    def _leaves(self, checkpoint: Checkpoint | None) -> bool:
        """Whether another roll's checkpoint must outlast this run."""
        if self.upkeep.occasion or not self.upkeep.needs_mark:  # The nodes show what is done.
            return True
        return bool(checkpoint and self.selector not in ("", checkpoint.baseline[_SELECTOR]))

    def _plan(self, snapshot: Snapshot, nodes: list[Node], upkeep: Upkeep) -> Plan:
        rolls = {node.name: roll for node in nodes if (roll := _roll(node, upkeep))}
        planes = in_swap_order(snapshot.control_planes)
        steps: list[Step] = [rolls.pop(node.name) for node in planes if node.name in rolls]
        backup = whole_backup(snapshot) if steps and self.backup else None
        # One worker goes first, since a bad command is cheaper there.
        workers = list(rolls.values())
        steps = [*workers[:1], *steps, *([Workers(tuple(workers[1:]))] if workers[1:] else [])]
        done = [node.name for node in nodes if node.text(layout.UPKEEP) == upkeep.mark]
        notes = [f"This goes on with an earlier roll, which has done {listed(done)}."]
        stage = stage_of(snapshot, "roll", steps, notes if done else ())
        return plan_of(snapshot, [stage], backup=backup)

    def _is_chosen(self, node: Node) -> bool:
        return selector.matches(selector.parse(self.selector), node.labels)


def _roll(node: Node, upkeep: Upkeep) -> Roll | None:
    """A node that is done may still have the cordon of a run that was killed."""
    left = upkeep_left(node, upkeep)
    if not node.machine or not (left or node.cordoned_by_us):
        return None
    return Roll(node.name, None, bool(left), None, node.cordoned_by_us or not node.cordoned, left)
