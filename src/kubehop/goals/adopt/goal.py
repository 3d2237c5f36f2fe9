"""Store hand edits where kubeadm keeps them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.engine.goal import Goal, Planned
from kubehop.errors import RefusedError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Intent
from kubehop.model.planning.steps import Step, Swap
from kubehop.model.records import Checkpoint
from kubehop.model.status import Adopted
from kubehop.observe.access import Access
from kubehop.plan.edits.adoption import plan_adoption
from kubehop.plan.redacted import safe_digest
from kubehop.plan.stages import plan_of, stage_of
from kubehop.queries.drift import with_stock_files


@dataclass(frozen=True)
class PlannedAdoption(Planned):
    adopted: list[Adopted]
    """Where each edit goes."""


@dataclass(frozen=True)
class AdoptEdits(Goal[PlannedAdoption]):
    patches: Mapping[str, str]
    leave_out: Collection[str] = ()
    """The IDs of edits that are not to be stored."""

    name = "drift-adopt"
    purpose = "drift --adopt"

    async def plan(
        self, access: Access, snapshot: Snapshot, _: Checkpoint | None
    ) -> PlannedAdoption:
        snapshot = await with_stock_files(access, snapshot, self.patches)
        if unread := [node.unreadable for node in snapshot.nodes if node.unreadable]:
            reason = "Every node must be read, to tell which edits all nodes share."
            raise RefusedError("\n".join([reason, *unread]))
        adopted, steps = plan_adoption(snapshot, self.leave_out)
        plan = plan_of(snapshot, [stage_of(snapshot, "adoption", steps)])
        decisions = (*_destinations(adopted), *_patch_files(steps))
        return PlannedAdoption(snapshot, replace(plan, decisions=decisions), adopted)


def _destinations(adopted: Iterable[Adopted]) -> Iterator[Intent]:
    for each in adopted:
        edit = each.edit
        what = f"the hand edit {edit.id} ({edit.label} in {edit.target}): {each.place}"
        yield from (Intent(what, node) for node in edit.nodes or ("",))


def _patch_files(steps: Iterable[Step]) -> Iterator[Intent]:
    for swap in (step for step in steps if isinstance(step, Swap)):
        for write in swap.writes:
            verb = "removed" if write.text is None else "written"
            yield Intent(f"{write.path} is {verb}", swap.node, safe_digest(write))
