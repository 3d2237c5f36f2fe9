"""Run any rotation: record each stage, pause where outside clients must follow, or go back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from kubehop.checks.files import not_loaded, stray_manifests
from kubehop.checks.health import check_health, if_gone, require_api, require_control_plane
from kubehop.checks.rotation import check_rotation
from kubehop.engine.approval import require_unblocked
from kubehop.engine.goal import Goal, Planned
from kubehop.errors import PausedError, RefusedError
from kubehop.facts.rotation import command_of, rotation_of
from kubehop.facts.versions import require_one_version
from kubehop.goals.rotate.keys import remove_keys, store_keys
from kubehop.goals.rotate.record import close_record, store_record
from kubehop.goals.rotate.scheme import Scheme, Stage, Task, Turn
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.steps import Action
from kubehop.model.records import Checkpoint, Rotation
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.plan.settings.unfinished import check_unfinished
from kubehop.plan.stages import plan_of, stage_of
from kubehop.steps.context import Run

PREPARE, CLEAN_UP = "prepare", "clean up"
_BACK = "back: "


@dataclass(frozen=True)
class PlannedRotation(Planned):
    rotation: Rotation | None = None
    stages: tuple[Stage, ...] = ()
    """Those that are left."""
    pauses: tuple[str, ...] = ()
    """What outside clients were asked to do at each pause so far."""
    turns: dict[str, Turn] = field(default_factory=dict)
    """By stage, once it has begun."""


@dataclass(frozen=True)
class Rotate(Goal[PlannedRotation]):
    scheme: Scheme
    waivers: tuple[str, ...] = ()
    abort: bool = False
    pauses: bool = True
    request: str = ""
    """The operator's, to be stored with the rotation."""

    name = "rotate"

    @property
    def purpose(self) -> str:
        return f"rotate {self.scheme.subject}"

    async def observe(self, access: Access) -> Snapshot:
        return await observe(access, lambda _: self.scheme.reaches_workers)

    async def plan(
        self, access: Access, snapshot: Snapshot, _: Checkpoint | None
    ) -> PlannedRotation:
        if not snapshot.outage and not self._is_mending(snapshot):
            require_control_plane(snapshot)
            require_one_version(snapshot)
        if not (rotation := await self._rotation(access, snapshot)):
            return PlannedRotation(snapshot, plan_of(snapshot))
        stages, last = self._stages(snapshot, rotation)
        left = tuple(stage for stage in stages if stage.name not in rotation.finished)
        findings: list[Finding] = []
        if left[0].name != CLEAN_UP:
            is_last = left[0].name == last
            findings += await self.scheme.check(access, snapshot, rotation, is_last)
            findings += _check_nodes(snapshot, is_last) if _change_workers(left) else ()
            # What blocks the rotation may be the cause of an outage, and then says more of it.
            is_explained = snapshot.outage and any(f.severity == "blocker" for f in findings)
            if not is_explained and not any(stage.mends for stage in left):
                require_api(snapshot)
                findings += _check_control_plane(snapshot)
        hops = (
            stage_of(snapshot, each.name, (task.action for task in each.tasks), self._notes(each))
            for each in left
        )
        plan = plan_of(snapshot, hops, findings, self.waivers)
        pauses = tuple(each.pause for each in stages if each not in left and self._notes(each))
        return PlannedRotation(snapshot, plan, rotation, left, pauses)

    async def perform(self, planned: PlannedRotation, run: Run, action: Action) -> str:
        stage = planned.stages[0]
        assert planned.rotation
        if action is stage.tasks[0].action:
            begun = tuple(dict.fromkeys([*planned.rotation.begun, stage.name]))
            planned.turns[stage.name] = Turn(run, replace(planned.rotation, begun=begun))
            await store_record(run, planned.turns[stage.name].rotation)
        turn = planned.turns[stage.name]
        result = await next(task for task in stage.tasks if task.action is action).perform(turn)
        if action is stage.tasks[-1].action and stage.name != CLEAN_UP:
            if self._notes(stage):
                run.reached(action.node or action.name, result)
                # Said before the record, since a rerun goes on from there even after a kill.
                run.access.warn("", stage.pause)
            await store_record(run, _finished(turn.rotation, stage.name))
            if self._notes(stage):
                raise PausedError(f"The stage {stage.name!r} is done. {stage.pause}")
        return result

    def point_of_no_return(self, snapshot: Snapshot, rotation: Rotation) -> str:
        """Return the name of the last stage, if that has begun."""
        last = self.scheme.stages(snapshot, rotation)[-1].name
        return last if last in rotation.begun else ""

    def _is_mending(self, snapshot: Snapshot) -> bool:
        """Whether a run was cut off with the API back, and perhaps not yet every node."""
        rotation = rotation_of(snapshot)
        if not rotation or rotation.subject != self.scheme.subject:
            return False
        stages = self.scheme.stages(snapshot, rotation)
        return any(each.mends and each.name not in rotation.finished for each in stages)

    async def _rotation(self, access: Access, snapshot: Snapshot) -> Rotation | None:
        """Return the open rotation, or one that begins now."""
        if not (rotation := rotation_of(snapshot)):
            facts = None if self.abort else await self.scheme.choose(access, snapshot)
            if facts is None:
                return None
            began = snapshot.taken if snapshot.outage else await access.api.time()
            return Rotation(self.scheme.subject, began, facts, self.request)
        if rotation.subject != self.scheme.subject or (rotation.aborted and not self.abort):
            require_unblocked(check_rotation(snapshot))
        self.scheme.require_same(rotation)
        if self.abort and not rotation.aborted:
            if last := self.point_of_no_return(snapshot, rotation):
                raise RefusedError(
                    f"The last stage, {last!r}, has begun, so there is no way back. Finish with "
                    f"`{command_of(rotation)}`."
                )
            return replace(rotation, aborted=True)
        return rotation

    def _stages(self, snapshot: Snapshot, rotation: Rotation) -> tuple[list[Stage], str]:
        """Return all stages from the start to the end, and the name of the one that drops."""
        first, *middle, last = self.scheme.stages(snapshot, rotation)
        clean_up = Action("clean-up", "", "remove the rotation's record and spare keys", seconds=2)
        end = Stage(CLEAN_UP, [Task(clean_up, _clean_up)])
        if not rotation.aborted:
            keep = Action(PREPARE, "", "record the rotation, and make any new keys", seconds=5)
            start = Stage(PREPARE, [Task(keep, partial(_prepare, self.scheme))])
            return [start, first, *middle, last, end], last.name
        back = [last] if first.name in rotation.begun else []
        if any(stage.name in rotation.begun for stage in middle):
            back[:0] = middle
        return [*(Stage(_BACK + each.name, each.tasks) for each in back), end], _BACK + last.name

    def _notes(self, stage: Stage) -> list[str]:
        return [f"The run then pauses. {stage.pause}"] if stage.pause and self.pauses else []


def _finished(rotation: Rotation, stage: str) -> Rotation:
    return replace(rotation, finished=(*rotation.finished, stage))


async def _prepare(scheme: Scheme, turn: Turn) -> str:
    await remove_keys(
        turn.run, turn.run.control_planes
    )  # Those of a killed run are not in use yet.
    keys = await scheme.make_keys(turn)
    await store_keys(turn.run, keys, _finished(turn.rotation, PREPARE))
    return "the rotation has begun"


async def _clean_up(turn: Turn) -> str:
    await remove_keys(turn.run, turn.run.control_planes)
    await close_record(turn.run, turn.rotation)
    return "the rotation has ended"


def _check_control_plane(snapshot: Snapshot) -> Iterator[Finding]:
    yield from check_health(snapshot, blocking=True)
    yield from check_unfinished(snapshot, blocking=True)
    for node in snapshot.control_planes:
        assert node.machine
        yield from stray_manifests(node, node.machine)
        for path, reason in not_loaded(node).items():
            is_running = not reason.startswith("no ")  # A rotation may be what mends that.
            yield checks.NOT_LOADED.finding(
                f"{node.name}:{path}",
                f"This file differs from what is running: {reason}. A restart would load it.",
                "If it has just changed, wait a minute. Otherwise edit it to say what should run.",
                blocks=is_running and path.startswith(layout.MANIFESTS),
            )


def _change_workers(stages: Iterable[Stage]) -> bool:
    actions = (task.action for stage in stages for task in stage.tasks)
    return any(action.swaps and not action.node for action in actions)


def _check_nodes(snapshot: Snapshot, is_last: bool) -> Iterator[Finding]:
    for node in snapshot.nodes:
        if not node.machine:
            cause = node.unreadable or "kubehop never logs in to it."
            fix = f"Bring it back. {if_gone(node.name)}"
            yield checks.NODE_LEFT_BEHIND.finding(
                node.name,
                f"The last stage cuts off a node that has not followed. {cause}",
                fix if node.unreadable else "Change or replace it yourself, and then waive this.",
                blocks=is_last,
            )
