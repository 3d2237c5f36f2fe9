"""Bring a cluster back to a backup. Only SSH is needed: the API may be down."""

import dataclasses
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from kubehop.checks.waivers import is_waived
from kubehop.concurrently import concurrently, merged
from kubehop.engine import lock
from kubehop.engine.approval import require_unblocked
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.log import logged
from kubehop.engine.running import reported
from kubehop.errors import KubehopError, RefusedError, UnreachableError
from kubehop.goals.restore import stages
from kubehop.goals.restore.files import plan_worker
from kubehop.goals.restore.planning import (
    authority,
    find_nodes,
    live_cluster,
    observe_and_plan,
    open_backup,
)
from kubehop.goals.restore.rotated import catch_up, remove_spare_keys
from kubehop.kube.client import RETRY_SECONDS, ApiError
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.restore import Found, Restore
from kubehop.observe.access import Access
from kubehop.plan.restore.planner import beyond, kubelet_for
from kubehop.plan.restore.steps import steps_of
from kubehop.steps.context import Run

NEEDS_SSH = (
    "A restore stops the API servers, so it cannot work through them. "
    "Pass --transport ssh, with --local-node if this is a control-plane node."
)
_PURPOSE = "backup restore"
_FINISH = "Fix the cause, and run the same command to finish. --afresh starts over."
_API_SECONDS = 120


async def restore_backup(
    access: Access,
    folder: Path,
    limits: Limits,
    approve: Callable[[Restore], bool],
    *,
    trusted: bytes = b"",
    afresh: bool = False,
    without: Collection[str] = (),
    waives: Callable[[str], bool] = lambda _: False,
    interrupt: Interrupt | None = None,
) -> Restore:
    """Check the backup and the nodes, ask, check again under the lock, and restore.

    `trusted` holds the kubeconfig's CAs. `afresh` gives up an unfinished restore, and `without`
    the control-plane nodes of those names.
    """
    if not access.transport.works_without_api:
        raise RefusedError(NEEDS_SSH)
    index, members = open_backup(folder)

    async def read_cluster(access: Access) -> Snapshot | None:
        return await live_cluster(access, index, authority(index, members), trusted)

    async def plan(access: Access, live: Snapshot | None) -> Restore:
        planned = await observe_and_plan(access, folder, index, members, live, afresh, without)
        _require_ready(planned.found.values(), waives)
        return planned

    if live := await read_cluster(access):
        await lock.require_unlocked(access.api)
    approved = await plan(access, live)
    if not approve(approved):
        raise RefusedError("The restore was not approved.")
    snapshot = Snapshot(index.cluster, index.taken, access.api.server, "", _nodes(approved), {})
    run = Run(access, snapshot, limits, waives, require_lock=_no_lock)
    if approved.resumed:  # An earlier run has stopped the control plane.
        run.ledger.start(_PURPOSE)
    if interrupt:
        interrupt.attach(run.stop)
    with logged(limits.backup_dir, _PURPOSE) as log, reported(run, _PURPOSE, log, _FINISH):
        run.counter.enter("restore")
        live = await read_cluster(run.access)  # The API may have come or gone meanwhile.
        async with _locked_if(run, bool(live) and not approved.resumed) as held:
            if held:
                live = await read_cluster(run.access)
            restore = _within(approved, await plan(run.access, live))
            run.see(replace(snapshot, nodes=_nodes(restore)))
            steps = steps_of(restore)
            run.counter.expect(steps.left, run.pace)
            if steps.prepare:
                run.counter.begin(steps.prepare)
                await concurrently(stages.prepare(run, restore, m, folder) for m in restore.members)
        if not restore.resumed:
            run.pause_if_asked()  # From here on the only safe place to pause is the end.
        run.counter.begin(steps.switch)
        failures = await _switch(run, restore)
        run.counter.begin(steps.verify)
        await concurrently(stages.await_member(run, restore, member) for member in restore.members)
        run.counter.begin(steps.kubelets)
        failures += await _restart_clients(run, restore)
        if failures:
            raise merged(failures)
        if restore.rotated:
            run.access = run.access.but(api=run.access.api.retrying_for(_API_SECONDS))
            await catch_up(run, restore)
        await remove_spare_keys(run, restore)
        await concurrently(stages.close(run, restore, member) for member in restore.members)
    return restore


async def _no_lock() -> None:
    """Let a job start. The lock is in the data that a restore replaces."""


def _nodes(restore: Restore) -> tuple[Node, ...]:
    return tuple(each.node for each in restore.found.values())


def _require_ready(nodes: Iterable[Found], waives: Callable[[str], bool]) -> None:
    findings = (finding for each in nodes for finding in each.files.findings)
    require_unblocked(finding for finding in findings if not is_waived(finding, waives))


def _within(approved: Restore, fresh: Restore) -> Restore:
    """Return the fresh plan under the ID that was shown, unless it goes beyond the approved one."""
    if news := list(beyond(approved, fresh)):
        changed = "The cluster has changed since the restore was shown:"
        raise RefusedError(
            "\n".join([changed, *news[:20], "Run the command again to see it anew."])
        )
    revision = max(approved.attempt.revision, fresh.attempt.revision)
    return dataclasses.replace(fresh, attempt=approved.attempt._replace(revision=revision))


@asynccontextmanager
async def _locked_if(run: Run, lockable: bool) -> AsyncIterator[bool]:
    """Yield whether the lock is held. The Lease lives in the data that is to be replaced."""
    async with AsyncExitStack() as stack:
        held = None
        try:
            if lockable:
                locking = lock.locked(run.access.api, _PURPOSE, run.stop, RETRY_SECONDS)
                held = await stack.enter_async_context(locking)
        except (ApiError, UnreachableError):
            run.access.warn("", "the API takes no writes, so the restore goes on without the lock")
        yield held is not None


async def _switch(run: Run, restore: Restore) -> list[KubehopError]:
    """Stop the control plane, and start it on the backup.

    No member starts until all have stopped, and no kubelet meets an older API server.
    """
    left = [
        member
        for member in restore.members
        if not restore.resumed or restore.found[member.node].stage in ("prepared", "stopped")
    ]
    await concurrently(stages.retire_outsider(run, node) for node in restore.retired)
    await concurrently(stages.stop(run, restore, member) for member in left)
    newer = [each for each in restore.workers if kubelet_for(restore.index, each)]
    failures = await _restart(run, restore, newer)
    await concurrently(stages.start(run, restore, member) for member in left)
    return failures


async def _restart_clients(run: Run, restore: Restore) -> list[KubehopError]:
    api, index = run.access.api.retrying_for(_API_SECONDS), restore.index
    others = [each for each in restore.workers if not kubelet_for(index, each)]
    failures = await _restart(run, restore, others)
    try:
        # The backup was taken under the lock, which has come back with it.
        lease = await api.find(layout.api_path(f"lease/{lock.NAME}"))
        since = lease["spec"].get("acquireTime") if lease else None
        if since and datetime.fromisoformat(since) <= index.taken:
            await lock.unlock(api)
        workers = (node for node in await list_nodes(api) if not node.control_plane)
        unknown = [node for node in workers if node.name not in restore.found]
        late = await find_nodes(run.access, index, authority(index, restore.members), unknown)
        planned = await concurrently(plan_worker(run.access, index, each) for each in late.values())
        restore.found.update((each.node.name, each) for each in planned)
        _require_ready(planned, run.waives)
        for each in planned:
            for note in each.files.notes:
                run.access.warn(each.node.name, note)
        failures += await _restart(run, restore, planned)
    except RefusedError as error:
        failures.append(error)
    return failures


async def _restart(run: Run, restore: Restore, workers: list[Found]) -> list[KubehopError]:
    """Restart workers, and return their failures: those must not keep the control plane down."""
    try:
        await concurrently(
            stages.restart_worker(run, restore, each) for each in workers if each.node.machine
        )
    except RefusedError as error:
        return [error]
    return []
