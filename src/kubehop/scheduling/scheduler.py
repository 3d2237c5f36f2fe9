"""Choose the workers that start next. It reads no cluster and no clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

Result = Literal["done", "deferred", "failed"]


@dataclass(frozen=True)
class Worker:
    name: str
    pool: str = ""
    zone: str = ""
    drains: bool = True


@dataclass(frozen=True)
class Policy:
    width: int = 1
    pool_widths: Mapping[str, int] = field(default_factory=dict)
    canary: bool = True
    max_failures: int = 1

    @property
    def serial(self) -> bool:
        return self.width == 1


@dataclass(frozen=True)
class DrainCapacity:
    """What the cluster can bear in drains, at one moment."""

    unavailable: Mapping[str, str] = field(default_factory=dict)
    """The pool of each worker that is cordoned or not Ready, whoever caused it."""
    held: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By node and budget, the pods that a drain has yet to evict."""
    allowed: Mapping[str, int] = field(default_factory=dict)
    """By budget, the evictions that it allows now."""
    make_room: Callable[[str], bool] = lambda _: True
    """Sets room aside for a node's pods, if there is enough."""
    grace: Mapping[str, float] = field(default_factory=dict)
    """By node, the longest that one of its pods may take to end."""


def width_of(limit: str, workers: int) -> int:
    """Turn a limit such as `3` or `10%` into nodes. A percentage is rounded down, to at least 1."""
    return max(1, workers * int(limit[:-1]) // 100) if limit.endswith("%") else int(limit)


class Scheduler:
    """Hands out workers within a `Policy`. With none running it starts one, so no run stalls."""

    def __init__(self, workers: Iterable[Worker], policy: Policy) -> None:
        self.policy = policy
        self.waiting = {worker.name: worker for worker in workers}
        self.running: dict[str, Worker] = {}
        self._claims: dict[str, Set[str]] = {}
        self._proven: set[str] = set()
        self._failures = 0
        self._zone: str | None = None

    @property
    def has_a_slot(self) -> bool:
        return bool(self.waiting) and len(self.running) < self.policy.width

    def start(self, capacity: DrainCapacity) -> list[str]:
        """Choose the nodes to start now. They count as running until `finish`."""
        started: list[str] = []
        candidates = self._in_zone()
        away = {**capacity.unavailable, **{w.name: w.pool for w in self.running.values()}}
        away_in = Counter(away.values())
        running_in = Counter(worker.pool for worker in self.running.values())
        claimed = {budget for budgets in self._claims.values() for budget in budgets}
        owed: Counter[str] = Counter()
        for worker in self.running.values():
            owed.update(_held(worker, capacity))
        claimed.update(owed)

        def within_limits(worker: Worker) -> bool:
            limit = self.policy.pool_widths.get(worker.pool, self.policy.width)
            on_trial = self.policy.canary and worker.pool not in self._proven
            if running_in[worker.pool] >= (1 if on_trial else limit):
                return False
            if worker.name in away:
                return True
            # A pool that is at its limit through no doing of ours goes on alone, at the end.
            return len(away) < self.policy.width and away_in[worker.pool] < limit

        def take(worker: Worker) -> None:
            held = _held(worker, capacity)
            self.running[worker.name] = self.waiting.pop(worker.name)
            self._claims[worker.name], self._zone = set(held), worker.zone
            claimed.update(held)
            owed.update(held)
            running_in[worker.pool] += 1
            if worker.name not in away:
                away_in[worker.pool] += 1
            away[worker.name] = worker.pool
            started.append(worker.name)

        def weight(worker: Worker) -> tuple[float, float]:
            held = _held(worker, capacity).items()
            share = sum(pods / max(1, capacity.allowed.get(name, 0)) for name, pods in held)
            grace = capacity.grace.get(worker.name, 0) if worker.drains else 0
            return grace, share

        # Nodes with slow pods or tight budgets would be the long tail, so they go early.
        candidates.sort(key=weight, reverse=bool(self._proven) or not self.policy.canary)
        for worker in candidates:
            if not self.has_a_slot:
                break
            # A node may wait on a budget that it has to itself: that may be too small for its
            # pods, or allow 0 disruptions until an operator sees the cordon.
            budgets_allow = all(
                owed[budget] + pods <= capacity.allowed.get(budget, 0) or budget not in claimed
                for budget, pods in _held(worker, capacity).items()
            )
            if not (budgets_allow and within_limits(worker)):
                continue
            if not worker.drains or capacity.make_room(worker.name):
                take(worker)
        if candidates and not self.running:
            take(candidates[0])
        return started

    def finish(self, name: str, result: Result) -> list[str]:
        """Record a node's result. Returns the nodes that will now not be started."""
        worker = self.running.pop(name)
        del self._claims[name]
        if result == "done":
            self._proven.add(worker.pool)
        if result != "failed":
            return []
        self._failures += 1
        if self._failures >= self.policy.max_failures:
            return self.stop()
        was_canary = self.policy.canary and worker.pool not in self._proven
        left = [w.name for w in self.waiting.values() if was_canary and w.pool == worker.pool]
        for each in left:
            del self.waiting[each]
        return left

    def stop(self) -> list[str]:
        left, self.waiting = list(self.waiting), {}
        return left

    def _in_zone(self) -> list[Worker]:
        """List the waiting workers of the current zone. One zone is finished before the next."""
        zone = self._zone
        if not self.running and all(worker.zone != zone for worker in self.waiting.values()):
            zone = next((worker.zone for worker in self.waiting.values()), None)
        return [worker for worker in self.waiting.values() if worker.zone == zone]


def _held(worker: Worker, capacity: DrainCapacity) -> Mapping[str, int]:
    return capacity.held.get(worker.name, {}) if worker.drains else {}
