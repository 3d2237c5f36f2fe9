"""Measure the pieces of a run, and keep their times in the cluster for the next estimate."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from kubehop.errors import RefusedError
from kubehop.facts.pace import TIMES_ENTRY, read_times
from kubehop.model import layout
from kubehop.model.records import Times
from kubehop.model.value import to_json
from kubehop.plan.estimate import Piece
from kubehop.steps.context import Run

_KEPT = 20
"""Of each kind."""


@contextmanager
def timed(run: Run, piece: Piece) -> Iterator[None]:
    """Note how long the block takes, unless it fails."""
    clock = asyncio.get_running_loop().time
    began = clock()
    yield
    run.times.setdefault(piece.kind, []).append(round(clock() - began, 1))


async def store_times(run: Run) -> None:
    """Add the times since the last call to the cluster's. A failure is only a warning."""
    if not run.times or not run.ledger.changed or not run.snapshot.takes_writes:
        return
    api, path = run.access.api.briefly(), layout.api_path(layout.TIMES)
    try:
        stored = await api.find(path) or {}
        if not (known := read_times((stored.get("data") or {}).get(TIMES_ENTRY))):
            raise RefusedError(f"Delete {layout.TIMES}: it is damaged, or from a newer kubehop.")
        newest = {k: (*known.seconds.get(k, ()), *own)[-_KEPT:] for k, own in run.times.items()}
        data = {"data": {TIMES_ENTRY: to_json(Times(known.seconds | newest)).decode()}}
        if stored:
            await api.patch(path, data)
        else:
            metadata = {"name": layout.TIMES.partition("/")[2]}
            await api.ensure(layout.api_path("configmap"), data | {"metadata": metadata})
    except RefusedError as error:
        run.access.warn("", f"this run's times are not kept for the next estimate. {error}")
    run.times.clear()
