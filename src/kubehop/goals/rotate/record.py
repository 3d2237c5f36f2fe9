"""Store how far a rotation has come. Unlike a checkpoint it never lapses: a pause may be long."""

from kubehop.facts.rotation import OPEN_ENTRY, REQUESTS_ENTRY, requests_done
from kubehop.model import layout
from kubehop.model.records import Requests, Rotation
from kubehop.model.value import to_json
from kubehop.steps.context import Run

_PATH = layout.api_path(layout.ROTATION)


async def store_record(run: Run, rotation: Rotation) -> None:
    """In an outage it does nothing. The nodes' copies then stand in."""
    if run.snapshot.takes_writes:
        await _patch(run, {OPEN_ENTRY: to_json(rotation).decode()})


async def close_record(run: Run, rotation: Rotation) -> None:
    """End the rotation, and note in the same write that the request for it is met."""
    done = requests_done(run.snapshot)
    if rotation.request and not rotation.aborted:
        done |= {rotation.subject: rotation.request}
    if done:
        await _patch(run, {OPEN_ENTRY: None, REQUESTS_ENTRY: to_json(Requests(done)).decode()})
    else:
        await run.access.api.delete(_PATH)


async def _patch(run: Run, data: dict[str, str | None]) -> None:
    metadata = {"name": layout.ROTATION.partition("/")[2]}
    await run.access.api.ensure(layout.api_path("configmap"), {"metadata": metadata})
    await run.access.api.patch(_PATH, {"data": data})
