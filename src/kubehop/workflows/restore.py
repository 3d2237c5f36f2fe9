"""Bring a cluster back to a backup. Only SSH is needed: the API may be down."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from kubehop.apply import lock
from kubehop.apply import restore as stages
from kubehop.apply.context import Run
from kubehop.apply.log import logged
from kubehop.apply.record import on_record
from kubehop.concurrently import concurrently, merged
from kubehop.errors import KubehopError, PartialError, RefusedError, UnreachableError
from kubehop.kube.client import PATIENCE, ApiError
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.events import Event
from kubehop.model.limits import Limits
from kubehop.model.restore import Found, Restore
from kubehop.model.snapshot import Snapshot
from kubehop.observe.access import Access
from kubehop.plan.restore import kubelet_for
from kubehop.workflows.interrupt import Interrupt
from kubehop.workflows.restore_survey import (
    authority,
    find_nodes,
    live_cluster,
    open_backup,
    survey,
)

_PURPOSE = "backup restore"
_API_SECONDS = 120


async def restore_backup(
    access: Access,
    folder: Path,
    limits: Limits,
    approve: Callable[[Restore], bool],
    *,
    trusted: bytes = b"",
    afresh: bool = False,
    interrupt: Interrupt | None = None,
) -> Restore:
    """`trusted` holds the kubeconfig's CAs. `afresh` gives up an unfinished restore."""
    index, members = open_backup(folder)
    live = await live_cluster(access, index, authority(index, members), trusted)
    restore = await survey(access, index, members, live, afresh)
    if not approve(restore):
        raise RefusedError("The restore was not approved.")
    nodes = tuple(each.node for each in restore.found.values())
    snapshot = Snapshot(index.cluster, index.taken, access.api.server, "", nodes, {})
    run = Run(access, snapshot, limits, waives=lambda _: False, changed=restore.resumed)
    if interrupt:
        interrupt.run = run
    with _reported(run):
        await _prepare(run, restore, folder, lockable=bool(live) and not restore.resumed)
        if not restore.resumed:
            run.pause_if_asked()  # From here on the only safe place to pause is the end.
        failures = await _switch(run, restore)
        await concurrently(stages.await_member(run, restore, member) for member in members)
        failures += await _restart_clients(run, restore)
        if failures:
            raise merged(failures)
        await concurrently(stages.close(run, restore, member) for member in members)
    return restore


async def _prepare(run: Run, restore: Restore, folder: Path, lockable: bool) -> None:
    """The Lease lives in the data that is being replaced, so it can cover only this part."""

    def lost(reason: str) -> None:
        run.stop_reason = reason

    async with AsyncExitStack() as held:
        try:
            if lockable:
                await held.enter_async_context(
                    lock.locked(run.access.api, _PURPOSE, lost, PATIENCE)
                )
        except (ApiError, UnreachableError):
            run.access.warn("", "the API takes no writes, so the restore goes on without the lock")
        read = [each for each in restore.found.values() if each.node.machine]
        await concurrently(stages.stage_kubelet(run, restore, each) for each in read)
        if not restore.resumed:
            await concurrently(stages.prepare(run, restore, m, folder) for m in restore.members)


async def _switch(run: Run, restore: Restore) -> list[KubehopError]:
    """No member starts until all have stopped, and no kubelet meets an older API server."""
    left = [
        member
        for member in restore.members
        if not restore.resumed or restore.found[member.node].stage in ("prepared", "stopped")
    ]
    await concurrently(stages.stop(run, restore, member) for member in left)
    newer = [each for each in restore.workers if kubelet_for(restore.index, each)]
    failures = await _restart(run, restore, newer)
    await concurrently(stages.start(run, restore, member) for member in left)
    return failures


async def _restart_clients(run: Run, restore: Restore) -> list[KubehopError]:
    api, index = run.access.api, restore.index
    others = [each for each in restore.workers if not kubelet_for(index, each)]
    failures = await _restart(run, restore, others)
    usual, api.patience = api.patience, _API_SECONDS
    try:
        # The backup was taken under the lock, which has come back with it.
        lease = await api.find(layout.api_path(f"lease/{lock.NAME}"))
        since = lease["spec"].get("acquireTime") if lease else None
        if since and datetime.fromisoformat(since) <= index.taken:
            await lock.unlock(api)
        unknown = [node for node in await list_nodes(api) if node.name not in restore.found]
        late = await find_nodes(run.access, index, authority(index, restore.members), unknown)
        restore.found.update(late)
        read = [each for each in late.values() if each.node.machine]
        await concurrently(stages.stage_kubelet(run, restore, each) for each in read)
        failures += await _restart(run, restore, read)
    except RefusedError as error:
        failures.append(error)
    finally:
        api.patience = usual
    return failures


async def _restart(run: Run, restore: Restore, workers: list[Found]) -> list[KubehopError]:
    """A worker that fails must not keep the control plane down, so failures are returned."""
    try:
        await concurrently(
            stages.restart_worker(run, restore, each) for each in workers if each.node.machine
        )
    except RefusedError as error:
        return [error]
    return []


@contextmanager
def _reported(run: Run) -> Iterator[None]:
    """Logs the run, and turns a failure into one that says where every node stands."""
    access, listener = run.access, run.access.listener
    with logged(run.limits.backup_dir, _PURPOSE) as log:

        def hear(event: Event) -> None:
            log.write(event.kind, event.subject, event.message)
            listener(event)

        access.listener, access.announce = hear, log.command
        try:
            with on_record(run, _PURPOSE):
                yield
        except KubehopError as error:
            if not run.changed:
                raise
            states = [f"  {node}: {state}" for node, state in run.states.items()]
            advice = "Mend the cause, and run the same command to finish. --afresh starts over."
            raise PartialError("\n".join([str(error), "", *states, "", advice])) from None
        finally:
            access.listener, access.announce = listener, None
