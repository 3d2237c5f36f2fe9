"""Keep a change of settings on record, from before its first step."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from kubehop.errors import KubehopError
from kubehop.model import layout
from kubehop.plan.settings.history import Revision, begin, record
from kubehop.steps.context import Run
from kubehop.steps.objects import update, write


@asynccontextmanager
async def recorded(run: Run, revision: Revision | None) -> AsyncIterator[None]:
    """Record the revision as begun, and after the block as done.

    A run that fails and leaves no change leaves no record either.
    """
    if not revision:
        yield
        return
    api, step = run.access.api, begin(run.snapshot, revision)
    await write(api, step.key, step.before, step.after)
    try:
        yield
    except KubehopError:
        with suppress(KubehopError):
            if not run.ledger.changed and step.before:
                await write(api, step.key, step.after, step.before)
            elif not run.ledger.changed:
                await api.delete(layout.api_path(step.key))
        raise
    await update(run, replace(record(run.snapshot, revision), before=step.after))
