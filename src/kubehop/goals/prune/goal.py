"""Remove from the nodes what the cluster has outgrown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from kubehop.concurrently import concurrently
from kubehop.engine.goal import Goal, Planned
from kubehop.errors import RefusedError
from kubehop.facts.leftovers import oldest_running, outgrown
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.steps import Action, Kubeadm, Step
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.plan.stages import plan_of, stage_of
from kubehop.steps.context import Run
from kubehop.steps.workers.deleted import deleted_among

Leftovers = dict[str, tuple[str, ...]]
"""Paths, by node."""

_LIST = f"printf '%s\\n' {layout.HOME}/bin/* {layout.HOME}/packages/* /etc/kubernetes/tmp/*"
_REMOVE = 'rm -rf --one-file-system -- "$@"'


@dataclass(frozen=True)
class PruneNodes(Goal[Planned]):
    kubeadm_backups: bool
    """Also remove the backups that kubeadm leaves in /etc/kubernetes/tmp."""
    only: Mapping[str, tuple[str, ...]] | None = None
    """If given, no other path is removed."""

    name = "backup-prune"
    purpose = "backup prune"
    tolerates_stuck_jobs = True

    async def plan(self, access: Access, snapshot: Snapshot, _: Checkpoint | None) -> Planned:
        oldest = oldest_running(snapshot)

        async def find(node: Node) -> tuple[str, ...]:
            if not node.machine or node.machine.job:
                if node.machine or node.unreadable:
                    reason = node.unreadable or "a job is running there"
                    access.warn(node.name, f"not pruned: {reason}")
                return ()
            try:
                listing = await access.host(node).run(_LIST)
            except RefusedError as error:
                access.warn(node.name, f"not pruned: {error}")
                return ()
            paths = outgrown(listing.text.splitlines(), oldest, self.kubeadm_backups)
            allowed = paths if self.only is None else self.only.get(node.name, ())
            return tuple(path for path in paths if path in allowed)

        per_node = zip(snapshot.nodes, await concurrently(map(find, snapshot.nodes)), strict=True)
        leftovers = {node.name: paths for node, paths in per_node if paths}
        steps = [Action("prune", "", "remove outgrown files", leftovers)] if leftovers else []
        return Planned(snapshot, plan_of(snapshot, [stage_of(snapshot, "prune", steps)]))

    def pinned(self, approved: Planned) -> Self:
        return replace(self, only=leftovers_in(approved.plan.steps))

    async def perform(self, _: Planned, run: Run, action: Action) -> str:
        async def remove(name: str) -> None:
            try:
                await run.access.host(run.nodes[name]).run(_REMOVE, *action.arguments[name])
            except RefusedError:
                if not await deleted_among(run, [name]):
                    raise

        await concurrently(map(remove, action.arguments))
        return "outgrown files are removed"


def leftovers_in(steps: Iterable[Step | Kubeadm]) -> Leftovers:
    """Return the paths that these steps of a pruning remove."""
    actions = (step for step in steps if isinstance(step, Action))
    return {node: paths for action in actions for node, paths in action.arguments.items()}
