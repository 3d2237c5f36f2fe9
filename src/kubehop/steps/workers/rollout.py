"""Workers go through a sliding window: read the cluster, ask the scheduler, start what it says."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from kubehop.concurrently import merged
from kubehop.errors import InputError, KubehopError, PausedError
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Pool
from kubehop.model.planning.steps import Roll, Workers
from kubehop.observe.workloads import read_workloads
from kubehop.plan.estimate import seconds_for
from kubehop.scheduling.capacity import capacity_of
from kubehop.scheduling.scheduler import DrainCapacity, Policy, Result, Scheduler, Worker, width_of
from kubehop.steps.context import Run
from kubehop.steps.precautions.deadline import require_time
from kubehop.steps.precautions.gates import POLL_SECONDS, await_gates, shut_gate
from kubehop.steps.workers.deferral import mark_deferred, unmark_deferred
from kubehop.steps.workers.deleted import unless_deleted
from kubehop.steps.workers.drain import BlockedError
from kubehop.steps.workers.roll import roll
from kubehop.steps.workers.taint import remove_taints, set_taints

_SEE_LABELS = "See `kubectl get nodes --show-labels`."
_WORTH_TAINTING = 3
"""Of two, the first one's pods go to the second, tainted or not."""


class CanariesDoneError(PausedError):
    """The pause that `--only-canaries` asks for."""


def require_labels(nodes: Sequence[Node], limits: Limits, pools: Sequence[Pool]) -> None:
    """Refuse labels and pools that no worker has.

    A misspelling would put every worker in one zone or pool, or leave a pool with no limit.
    """
    if not (workers := [node for node in nodes if not node.control_plane]):
        return
    for option, label in (("--zone-label", limits.zone_label), ("--pool-label", limits.pool_label)):
        if label and not any(label in node.labels for node in workers):
            raise InputError(f"No worker has the label {label!r} of {option}. {_SEE_LABELS}")
    known = {"", *(p.name for p in pools), *(n.labels.get(limits.pool_label) for n in workers)}
    if limits.pool_label and (unknown := limits.pool_limits.keys() - known):
        raise InputError(f"--max-unavailable: there is no pool {min(unknown)!r}. {_SEE_LABELS}")


async def roll_workers(run: Run, step: Workers) -> None:
    """Roll the workers, several at a time.

    However it ends, the nodes in hand are finished first.
    """
    require_labels(list(run.nodes.values()), run.limits, run.access.pools)
    canaries = _canaries(run, step) if run.limits.only_canaries else step
    chosen = {each.node for each in canaries.rolls}
    waiting, step = tuple(each for each in step.rolls if each.node not in chosen), canaries
    old = {each.node for each in step.rolls if each.drain and (each.upkeep or _upgrades(run, each))}
    tainted = old if run.limits.soft_taint and len(old) >= _WORTH_TAINTING else set()
    try:
        await set_taints(run.access, tainted, True)
        await _Window(run, step, tainted).slide()
    finally:
        if tainted:
            await remove_taints(run.access)
    if waiting and chosen & run.ledger.deleted:  # Another worker takes the place of that canary.
        await roll_workers(run, Workers(waiting))
    elif waiting:
        more = len(waiting)
        raise CanariesDoneError(f"Each pool has its canary, and {more} more worker(s) wait.")


def _canaries(run: Run, step: Workers) -> Workers:
    """Keep only the first upgrade of each pool, and none where an earlier run has made it."""
    upgrades = [each for each in step.rolls if _upgrades(run, each)]
    if not (wanted := upgrades[0].swap.kubelet if upgrades and upgrades[0].swap else None):
        return step
    pools = _pools_of(run)
    tried = {pool for name, pool in pools.items() if run.nodes[name].kubelet >= wanted}
    firsts = {pools[each.node]: each.node for each in reversed(upgrades)}
    spared = {each.node for each in upgrades} - {firsts[pool] for pool in firsts.keys() - tried}
    return Workers(tuple(each for each in step.rolls if each.node not in spared))


def _pools_of(run: Run) -> dict[str, str]:
    return {node.name: run.pool_name(node) for node in run.nodes.values() if not node.control_plane}


def _upgrades(run: Run, step: Roll) -> bool:
    wanted = step.swap.kubelet if step.swap else None
    return wanted is not None and run.nodes[step.node].kubelet < wanted


class _Window:
    def __init__(self, run: Run, step: Workers, tainted: set[str]) -> None:
        self._run, self._tainted, limits = run, tainted, run.limits
        self._rolls = {each.node: each for each in step.rolls}
        self._pools = _pools_of(run)
        sizes = Counter(self._pools.values())
        by_pool = dict(limits.pool_limits)
        if "" in by_pool:  # It also holds for the pools of a label that have no limit of their own.
            declared = {pool.name for pool in run.access.pools}
            by_pool = dict.fromkeys(sizes.keys() - declared, by_pool[""]) | by_pool
        policy = Policy(
            width_of(limits.max_unavailable, len(self._pools)),
            {name: width_of(limit, sizes[name]) for name, limit in by_pool.items()},
            limits.canary,
            limits.max_failures,
        )
        self._scheduler = Scheduler(map(self._worker, step.rolls), policy)
        self._errors: list[KubehopError] = []
        self._longest = 0.0
        self._announced = ""

    def _worker(self, step: Roll) -> Worker:
        zone = self._run.nodes[step.node].labels.get(self._run.limits.zone_label, "")
        return Worker(step.node, self._pools.get(step.node, ""), zone, step.drain)

    async def slide(self) -> None:
        scheduler, clock = self._scheduler, asyncio.get_running_loop().time
        tasks: set[asyncio.Task[None]] = set()
        try:
            while scheduler.waiting or tasks:
                began = clock()
                try:
                    names = await self._choose() if scheduler.has_a_slot else []
                    tasks |= {asyncio.create_task(self._turn(name)) for name in names}
                except KubehopError as error:
                    self._errors.append(error)
                    scheduler.stop()
                if tasks:
                    # A budget or a gate may open meanwhile. A big cluster is read less often.
                    again = max(POLL_SECONDS, 3 * (clock() - began))
                    ended, tasks = await asyncio.wait(
                        tasks, timeout=again, return_when=asyncio.FIRST_COMPLETED
                    )
                    for task in ended:
                        task.result()
        except Exception:
            scheduler.stop()
            await asyncio.gather(*tasks, return_exceptions=True)
            raise
        finally:
            for task in tasks:
                task.cancel()
        if self._errors:
            raise merged(self._errors)

    async def _choose(self) -> list[str]:
        run, scheduler = self._run, self._scheduler
        run.pause_if_asked()
        before = set(scheduler.running)
        if not scheduler.running:
            await await_gates(run)
        elif shut := await shut_gate(run):
            self._say(f"waiting for {shut}")
            return []
        capacity = await self._look()
        if capacity is None or (run.limits.gates and before != set(scheduler.running)):
            return []  # The gates spoke before that node came back.
        if waiting := [self._rolls[name] for name in scheduler.waiting]:
            slowest = max(waiting, key=lambda each: seconds_for(each, run.limits, run.pace))
            require_time(run, slowest, self._longest)
        return scheduler.start(capacity)

    async def _look(self) -> DrainCapacity | None:
        """Read how many drains the cluster can take. While it cannot be read, that is one."""
        run, scheduler = self._run, self._scheduler
        if scheduler.policy.serial:
            return DrainCapacity()
        drains = any(worker.drains for worker in scheduler.waiting.values())
        workloads, unread = await read_workloads(
            run.access.api, datetime.now(UTC), with_pods=drains
        )
        if unread := [each for each in unread if each.pod != "admission webhooks"]:
            self._say(f"one worker at a time, since {unread[0].pod} cannot be read")
            return None if scheduler.running else DrainCapacity(make_room=lambda _: False)
        draining = [worker.name for worker in scheduler.running.values() if worker.drains]
        return capacity_of(workloads, self._pools, draining)

    def _say(self, message: str) -> None:
        if message != self._announced:
            self._run.access.working("", message)
        self._announced = message

    async def _turn(self, name: str) -> None:
        run, clock = self._run, asyncio.get_running_loop().time
        began, was_deferred = clock(), bool(run.nodes[name].deferred)
        result: Result = "done"
        run.counter.begin(self._rolls[name])
        try:
            if await unless_deleted(run, name, partial(roll, run, self._rolls[name])):
                self._longest = max(self._longest, clock() - began)
                if was_deferred:
                    await unmark_deferred(run.access.api, name)
                if name in self._tainted:
                    await set_taints(run.access, [name], False)
            else:
                result = "deferred"  # It is no failure, and proves nothing as a canary.
        except KubehopError as error:
            self._errors.append(error)
            result = "deferred" if isinstance(error, PausedError) else "failed"
            if isinstance(error, BlockedError):
                state = run.ledger.states.get(name, "kubelet unchanged")
                run.ledger.note(name, f"{state}; deferred")
                run.access.warn(name, f"deferred: {error}")
                await mark_deferred(run.access.api, run.nodes[name], str(error))
            elif isinstance(error, PausedError):
                self._scheduler.stop()
        if (left := self._scheduler.finish(name, result)) and run.limits.max_failures > 1:
            run.access.warn(name, f"failed, so {len(left)} more node(s) will not be started")
