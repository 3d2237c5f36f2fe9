"""Change the skips that are stored in the cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.engine.goal import Goal, Planned
from kubehop.errors import InputError
from kubehop.facts.versions import choices_object, choices_of
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.steps import Update
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.plan.phases import canonical
from kubehop.plan.stages import plan_of, stage_of

Skips = tuple[str, ...]


@dataclass(frozen=True)
class PlannedSkips(Planned):
    skips: Skips
    """Those that are stored afterwards."""


@dataclass(frozen=True)
class StoreSkips(Goal[PlannedSkips]):
    edit: Callable[[Skips], Skips]
    """Makes the wanted skips of the stored ones."""

    name = "upgrade-skips"
    purpose = "upgrade skips"

    async def observe(self, access: Access) -> Snapshot:
        return await read_api(access.api)

    async def plan(self, _: Access, snapshot: Snapshot, __: Checkpoint | None) -> PlannedSkips:
        stored = choices_of(snapshot).skips
        if (wanted := self.edit(stored)) == stored:
            return PlannedSkips(snapshot, plan_of(snapshot), stored)
        before = snapshot.objects.get(layout.CHOICES, {})
        step = Update(layout.CHOICES, before, with_skips(snapshot, wanted).objects[layout.CHOICES])
        plan = plan_of(snapshot, [stage_of(snapshot, "skips", [step])])
        return PlannedSkips(snapshot, plan, wanted)


def adding_and_removing(add: Sequence[str], remove: Sequence[str]) -> Callable[[Skips], Skips]:
    """Return the edit for `--add` and `--remove`. Removing a phase removes its children."""
    added, removed = list(map(canonical, add)), list(map(canonical, remove))

    def edit(stored: Skips) -> Skips:
        for name in removed:
            if parent := next((each for each in stored if name.startswith(f"{each}/")), None):
                raise InputError(
                    f"The stored skip is {parent}, which covers {name}. Remove that one."
                )
        kept = [s for s in stored if not any(f"{s}/".startswith(f"{r}/") for r in removed)]
        return tuple(dict.fromkeys([*kept, *added]))

    return edit


def with_skips(snapshot: Snapshot, skips: Skips) -> Snapshot:
    """Return the cluster as it would be with those skips stored."""
    if "preflight" in skips:
        raise InputError("preflight cannot be skipped. Waive a check by name.")
    fresh = choices_object(replace(choices_of(snapshot), skips=skips))
    stored = snapshot.objects.get(layout.CHOICES, fresh) | {"data": fresh["data"]}
    return replace(snapshot, objects=snapshot.objects | {layout.CHOICES: stored})
