"""What surrounds the steps of any run: approval, the lock, the log and the report of a failure."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

from kubehop.concurrently import concurrently
from kubehop.diff.redact import redact
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import Lock, locked, require_unlocked
from kubehop.engine.log import Log, logged
from kubehop.engine.record import on_record
from kubehop.errors import KubehopError, PartialError, PausedError, RefusedError, UnreachableError
from kubehop.host.job import follow_job, retry_job
from kubehop.host.transport import Host, last_lines
from kubehop.kube.guarded import GuardedApi
from kubehop.model.cluster.snapshot import Node
from kubehop.model.events import Event
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access
from kubehop.plan.approval import unapproved
from kubehop.steps.context import Run
from kubehop.steps.workers.rollout import CanariesDoneError

Approve = Callable[[Plan], Awaitable[bool]]

API_RETRY_SECONDS = 180
"""Seconds for which a run keeps trying an API that does not answer."""


def require_unblocked(findings: Iterable[Finding]) -> None:
    """Every blocker at once. Those that say the same of several subjects share a line."""
    groups: dict[tuple[str, str], set[str]] = {}
    for each in findings:
        if each.severity == "blocker":
            waiver = f" Or pass --waive {each.check}." if each.waivable else ""
            message = each.message.removeprefix(f"{each.subject}: ").replace("\n", "\n  ")
            fix = each.fix.replace("\n", "\n  ")
            subject = each.subject.replace("\n", "\\n")  # Only a blocker may start a line.
            groups.setdefault((each.check, f"{message}\n  {fix}{waiver}"), set()).add(subject)
    lines = [
        f"[{check}] {', '.join(sorted(subjects)[:10])}{' and more' * (len(subjects) > 10)}: {said}"
        for (check, said), subjects in groups.items()
    ]
    if lines:
        raise RefusedError("\n".join(lines))


def require_within(approved: Plan, fresh: Plan) -> None:
    """Refuse a plan, made again under the lock, that is blocked or goes beyond the approved one.

    A question can wait for hours, and no lock is held meanwhile.
    """
    require_unblocked(fresh.findings)
    if news := unapproved(approved, fresh):
        changed = "The cluster has changed since the plan was shown. Nobody has approved:"
        raise RefusedError("\n".join([changed, *news, "Run the command again to see a new plan."]))


@asynccontextmanager
async def running(run: Run, purpose: str, interrupt: Interrupt | None) -> AsyncIterator[None]:
    """Holds the lock, and turns a failure into one that says where every node stands."""

    def lost(reason: str) -> None:
        run.stop_reason = reason

    with logged(run.limits.backup_dir, purpose) as log:
        async with locked(run.access.api, purpose, lost, API_RETRY_SECONDS) as lock:
            run.require_lock = lock.require
            if interrupt:
                interrupt.run = run
                run.stop_reason = "Interrupted." if interrupt.asked else ""
            try:
                with on_record(run, purpose), _watched(run.access, lock, log):
                    yield
            except PausedError as error:
                without = " without --only-canaries" * isinstance(error, CanariesDoneError)
                advice = f"Run the same command{without} to go on."
                raise PausedError(_situation(run, error, advice)) from None
            except KubehopError as error:
                if not run.changed:
                    raise
                advice = "Mend the cause, and run the same command to finish."
                raise PartialError(_situation(run, error, advice)) from None


@contextmanager
def _watched(access: Access, lock: Lock, log: Log) -> Iterator[None]:
    """All that goes through `access` is logged, and no write to the API passes without the lock."""
    api, listener = access.api, access.listener

    async def guard(method: str, path: str) -> None:
        await lock.require()
        log.write("write", path, method)

    def hear(event: Event) -> None:
        lock.step = redact(f"{event.subject or 'cluster'}, {event.message}")[:200]
        log.write(event.kind, event.subject, event.message)
        listener(event)

    access.api, access.listener = GuardedApi(api, guard, API_RETRY_SECONDS), hear
    access.announce = log.command
    try:
        yield
    finally:
        access.api, access.listener, access.announce = api, listener, None


async def await_turn(access: Access) -> None:
    """Refuse if another run lives. Wait if a dead one left the only API server in a swap."""
    try:
        await require_unlocked(access.api)
    except UnreachableError:
        # With no API to list the nodes, its own address is the one lead.
        address = urlsplit(access.api.server).hostname or ""
        host = access.transport.host(access.transport.local_node or address, address)
        if not await _has_job(host):
            raise
        access.working(host.name, "the API is away: waiting for an earlier run's job")
        await _follow(access, host)
        await require_unlocked(access.api)


async def join_jobs(access: Access, nodes: list[Node]) -> bool:
    """Finish the jobs that an earlier run left running or stuck. Returns whether there was any."""

    async def join(node: Node) -> None:
        access.working(node.name, "waiting for an earlier run's job")
        await retry_job(access.host(node))
        await _follow(access, access.host(node))

    busy = [node for node in nodes if node.machine and (node.machine.job or node.machine.stuck)]
    return bool(await concurrently(map(join, busy)))


async def _follow(access: Access, host: Host) -> None:
    outcome = await follow_job(host, lambda _: None)
    if outcome.end == "stuck":
        raise PartialError(
            f"{host.name}: an earlier run's job cannot bring the node back.\n"
            f"{last_lines(outcome.report, 16)}\nMend the cause, and run the same command again."
        )
    if outcome.end not in ("new", "ok"):
        access.warn(host.name, f"an earlier run's job ended as {outcome.end!r}")


async def _has_job(host: Host) -> bool:
    try:
        return await retry_job(host)
    except RefusedError:
        return False


def _situation(run: Run, error: KubehopError, advice: str) -> str:
    lines = [f"  {subject}: {state}" for subject, state in run.states.items()]
    if untouched := len(run.nodes.keys() - run.states.keys()):
        lines.append(f"  {untouched} node(s) were not touched by this run")
    return "\n".join([str(error), "", *lines, "", advice])
