"""How far a goal has come, stored in a ConfigMap, for goals whose progress cannot be observed.

The checkpoint exists from before the first stage until the last one is done.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from msgspec.structs import replace

from kubehop.engine.goal import Goal, P
from kubehop.errors import KubehopError
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.planning.plan import Hop
from kubehop.model.records import Checkpoint, read_record
from kubehop.model.value import Document, to_json
from kubehop.steps.context import Run
from kubehop.steps.objects import modify

LIFETIME = timedelta(days=14)
"""After this a run starts over: last year's half renewal must not count as this year's."""
_CLOCK_SKEW = timedelta(hours=1)  # Two API servers may not agree on the time.
_ENTRY = "checkpoint.json"


async def read_checkpoint(api: Api, goal: Goal[P]) -> Checkpoint | None:
    """Return the checkpoint of an unfinished run of this goal, unless it is too old."""
    if not goal.keeps_checkpoint:
        return None
    key = layout.checkpoint(goal.name)
    if not (config_map := await api.find(layout.api_path(key))):
        return None
    checkpoint = _parsed(config_map, key)
    age = await api.time() - checkpoint.began
    return checkpoint if -_CLOCK_SKEW < age < LIFETIME and goal.resumes(checkpoint) else None


@asynccontextmanager
async def checkpointed(run: Run, goal: Goal[P], planned: P) -> AsyncIterator[None]:
    """Keep a checkpoint while the block runs. It stays only if the goal is left half done."""
    if not _is_kept(goal, planned):
        yield
        return
    api, key = run.access.api, layout.checkpoint(goal.name)
    if resumed := await read_checkpoint(api, goal):
        run.access.done("", f"going on with the run of {resumed.began:%Y-%m-%d %H:%M} UTC")
    else:
        await api.delete(layout.api_path(key))  # There may be one that does not count.
        data = {_ENTRY: to_json(Checkpoint(await api.time(), dict(planned.baseline))).decode()}
        metadata = {"name": key.partition("/")[2]}
        await api.ensure(layout.api_path("configmap"), {"metadata": metadata, "data": data})
    try:
        yield
    except KubehopError:
        if not resumed and not run.ledger.changed:
            with suppress(KubehopError):
                await api.delete(layout.api_path(key))
        raise
    await api.delete(layout.api_path(key))


async def mark_finished(api: Api, goal: Goal[P], planned: P, stage: Hop) -> None:
    """Add a stage to the goal's checkpoint, if it keeps one."""
    key = layout.checkpoint(goal.name)

    def with_stage(config_map: Document) -> Document:
        checkpoint = _parsed(config_map, key)
        finished = tuple(dict.fromkeys([*checkpoint.finished, stage.title]))
        data = {_ENTRY: to_json(replace(checkpoint, finished=finished)).decode()}
        return config_map | {"data": data}

    if _is_kept(goal, planned):
        await modify(api, key, with_stage)


def _is_kept(goal: Goal[P], planned: P) -> bool:
    return goal.keeps_checkpoint and planned.snapshot.takes_writes and not planned.leaves_checkpoint


def _parsed(config_map: Document, key: str) -> Checkpoint:
    text = (config_map.get("data") or {}).get(_ENTRY, "")
    advice = f"To start over, run `kubectl -n kube-system delete {key}`."
    return read_record(text, Checkpoint, key, advice=advice)
