"""What surrounds the steps of any run: the lock, the log, and the report of how it ended."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from kubehop.diff.redact import redact
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import Lock, locked
from kubehop.engine.log import Log, logged
from kubehop.engine.record import on_record
from kubehop.errors import KubehopError, PartialError, PausedError
from kubehop.kube.guarded import GuardedApi
from kubehop.model.events import Event
from kubehop.steps.context import Run
from kubehop.steps.workers.rollout import CanariesDoneError

API_RETRY_SECONDS = 180
"""Seconds for which a run keeps trying an API that does not answer."""
FINISH = "Fix the cause, and run the same command to finish."


@asynccontextmanager
async def running(run: Run, purpose: str, interrupt: Interrupt | None) -> AsyncIterator[None]:
    """Hold the lock and write the log while the block runs.

    While the API takes no writes, all that keeps two runs apart is one job at a time on each node.
    """
    with logged(run.limits.backup_dir, purpose) as log:
        async with AsyncExitStack() as held:

            async def take_lock() -> None:
                locking = locked(run.access.api, purpose, run.stop, API_RETRY_SECONDS)
                _guard(run, await held.enter_async_context(locking), log)
                run.take_lock = _nothing

            run.take_lock, run.require_lock = take_lock, _nothing
            if run.snapshot.takes_writes:
                await take_lock()
            else:
                run.access.warn("", "the API takes no writes, so this run starts without the lock")
            if interrupt:
                interrupt.attach(run.stop)
            with reported(run, purpose, log):
                yield


@contextmanager
def reported(run: Run, purpose: str, log: Log, advice: str = FINISH) -> Iterator[None]:
    """Log the run, and derive from the ledger how a failure ends it.

    A failure after a change becomes a `PartialError` that says where every node stands.
    """
    listener = run.access.listener

    def hear(event: Event) -> None:
        event = run.counter.stamp(event)
        log.event(event)
        listener(event)

    run.access = run.access.but(listener=hear, announce=log.command)
    try:
        with on_record(run, purpose):
            yield
    except CanariesDoneError as error:
        go_on = "Run the same command without --only-canaries to go on."
        raise PausedError(_situation(run, error, go_on)) from None
    except PausedError as error:
        raise PausedError(_situation(run, error, "Run the same command to go on.")) from None
    except KubehopError as error:
        if not run.ledger.changed:
            raise
        raise PartialError(_situation(run, error, advice)) from error


async def _nothing() -> None:
    pass


def _guard(run: Run, lock: Lock, log: Log) -> None:
    """Let no write pass without the lock, and show other runs what this one is doing."""
    listener = run.access.listener

    async def before_write(method: str, path: str) -> None:
        await lock.require()
        log.write("write", path, method)

    def hear(event: Event) -> None:
        lock.step = redact(f"{event.subject or 'cluster'}, {event.message}")[:200]
        listener(event)

    api = GuardedApi(run.access.api, before_write, API_RETRY_SECONDS)
    run.access, run.require_lock = run.access.but(api=api, listener=hear), lock.require


def _situation(run: Run, error: KubehopError, advice: str) -> str:
    states = run.ledger.states
    lines = [f"  {subject}: {state}" for subject, state in states.items()]
    if untouched := len(run.nodes.keys() - states.keys()):
        lines.append(f"  {untouched} node(s) were not touched by this run")
    return "\n".join([str(error), "", *lines, "", advice])
