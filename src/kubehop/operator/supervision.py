"""What goes on beside a round: its progress is stored, and a new spec or a signal ends it."""

import asyncio
from contextlib import suppress

from kubehop.engine.interrupt import Interrupt
from kubehop.errors import RefusedError
from kubehop.model.events import Event
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.operator.reporter import Reporter, SupersededError
from kubehop.operator.resource import PATH, ClusterStatus, revision_of
from kubehop.operator.round import GoalFor, Round

_POLL_SECONDS = 3
_GRACE_SECONDS = 20
"""After a signal, for the step in hand. Then the lock is given up, and a node finishes alone."""


async def one_round(access: Access, goal_for: GoalFor, signalled: Interrupt) -> None:
    """Play one round for the resource. Its status says how it went."""
    if not (resource := await access.api.find(PATH)):
        raise RefusedError("There is no KubeadmCluster named cluster. Create it first.")
    reporter, pause = Reporter(access.api, resource), Interrupt()

    def hear(event: Event) -> None:
        reporter.hear(event)
        access.listener(event)

    round_ = Round(access.but(listener=hear), reporter, goal_for, pause)
    playing = asyncio.create_task(round_.play(resource))

    def stop(reason: str) -> None:
        asyncio.get_running_loop().call_later(
            _GRACE_SECONDS if pause(reason) else 0, playing.cancel
        )

    signalled.attach(stop)
    following = asyncio.create_task(_follow(access, resource, reporter, pause))
    try:
        with suppress(SupersededError):  # The next round starts from what is stored.
            await playing
            _log(access, reporter.status)
    finally:
        following.cancel()


def _log(access: Access, status: ClusterStatus) -> None:
    if status.awaiting:
        access.warn("", f"{status.phase}: {status.awaiting.what}")
    else:
        access.done("", str(status.phase))


async def _follow(access: Access, resource: Document, reporter: Reporter, pause: Interrupt) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(RefusedError):  # With one control-plane node the API is away at times.
            if revision_of(await access.api.find(PATH)) != revision_of(resource):
                pause("The spec has changed.")
        if reporter.status.phase == "Running":
            await reporter.flush()
