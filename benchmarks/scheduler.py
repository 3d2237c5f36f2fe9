"""The real scheduler on a virtual clock. Nodes, pods and budgets are simulated."""

import heapq
import itertools
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from benchmarks.limits import Limits
from kubehop.scheduling.scheduler import DrainCapacity, Policy, Scheduler, Worker

POLL = 2
GRACE_PERIODS = (30, 60, 120, 300, 600)


class Fleet:
    """Ten pods a node, in applications of 3 to 40 replicas whose budgets spare a quarter."""

    def __init__(self, size: int, seed: int) -> None:
        self.random = pick = random.Random(seed)
        self.names = [f"w{number}" for number in range(size)]
        self.drain = {name: min(600, pick.lognormvariate(3.7, 0.7)) for name in self.names}
        self.swap = {name: pick.uniform(15, 30) for name in self.names}
        self.held: dict[str, Counter[str]] = {name: Counter() for name in self.names}
        self.allowed: dict[str, int] = {}
        self.start_up: dict[str, float] = {}
        self.replicas: dict[str, int] = {}
        while sum(self.replicas.values()) < 10 * size:
            app, replicas = f"app{len(self.allowed)}", pick.choice((3, 3, 5, 8, 12, 20, 40))
            self.replicas[app], self.allowed[app] = replicas, max(1, replicas // 4)
            self.start_up[app] = pick.uniform(5, 30)
            for name in pick.choices(self.names, k=replicas):
                self.held[name][app] += 1
        self.grace = {name: self._grace(self.drain[name]) for name in self.names}
        self.now, self.broken, self.contests = 0.0, 0, 0
        self.done: list[str] = []
        self.away: set[str] = set()
        self._queues: dict[str, list[str]] = defaultdict(list)
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def _grace(self, drain: float) -> float:
        """A grace period only bounds a drain, and one node in three has far more than it uses."""
        enough = [period for period in GRACE_PERIODS if period >= drain]
        return self.random.choice(enough) if self.random.random() < 1 / 3 else enough[0]

    def lower_bound(self, width: int) -> float:
        """The quickest node as canary, then all other work spread evenly, with no waiting."""
        first, *rest = sorted(self.drain[name] + self.swap[name] for name in self.names)
        return first + max(sum(rest) / width, rest[-1])

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action))

    def begin(self, name: str) -> None:
        self.away.add(name)
        apps = list(self.held[name])
        for app in apps:
            self._queues[app].append(name)
            self._evict(app)
            self.contests += len(self._queues[app]) > 1
        if not apps:
            self._emptied(name)

    def advance(self, poll: float | None = None) -> list[str]:
        """To the next node's end, or the next poll. Returns the node that ended, if any."""
        before, limit = len(self.done), self.now + poll if poll else float("inf")
        while len(self.done) == before:
            if self._events[0][0] > limit:
                self.now = limit
                break
            self.now, _, action = heapq.heappop(self._events)
            action()
        return self.done[before:]

    def _evict(self, app: str) -> None:
        """As the Eviction API does, it refuses while the budget is shut."""
        queue = self._queues[app]
        while queue and self.allowed[app] > 0:
            held = self.held[name := queue[0]]
            self.allowed[app] -= 1
            self.broken += self.allowed[app] < 0
            self.after(self.start_up[app], partial(self._replaced, app))
            held[app] -= 1
            if not held[app]:
                del held[app], queue[0]
                if not held:
                    self._emptied(name)

    def _replaced(self, app: str) -> None:
        """The soft taint sends a replacement to an upgraded node, once there is one."""
        homes = self.done or [name for name in self.names if name not in self.away]
        self.held[self.random.choice(homes)][app] += 1
        self.allowed[app] += 1
        self._evict(app)

    def _emptied(self, name: str) -> None:
        self.after(self.drain[name] + self.swap[name], partial(self.done.append, name))


def sliding(fleet: Fleet, width: int, blind: bool = False) -> Fleet:
    """`blind` withholds the grace periods, as where every pod has the same."""
    capacity = DrainCapacity({}, fleet.held, fleet.allowed, grace={} if blind else fleet.grace)
    scheduler = Scheduler(map(Worker, fleet.names), Policy(width))
    while scheduler.waiting or scheduler.running:
        if scheduler.has_a_slot:
            for name in scheduler.start(capacity):
                fleet.begin(name)
        for name in fleet.advance(POLL if scheduler.has_a_slot else None):
            scheduler.finish(name, "done")
    return fleet


def batches(fleet: Fleet, width: int) -> Fleet:
    for first in range(0, len(fleet.names), width):
        for name in fleet.names[first : first + width]:
            fleet.begin(name)
        while len(fleet.done) < len(fleet.away):
            fleet.advance()
    return fleet


def main(size: int = 1000, seed: int = 1) -> bool:
    limits = Limits()
    print(f"Simulated: {size} workers, seed {seed}. A contest is two nodes waiting on one budget.")
    for title, way, width in (
        ("serial", batches, 1),
        ("batches of 20%", batches, size // 5),
        ("batches of 5%", batches, size // 20),
        ("kubehop, 5%", sliding, size // 20),
        ("kubehop, 10%", sliding, size // 10),
        ("kubehop, 20%", sliding, size // 5),
        ("blind, 10%", partial(sliding, blind=True), size // 10),
    ):
        fleet = way(Fleet(size, seed), width)
        bound = fleet.lower_bound(width)
        print(f"{title:<16}{fleet.now:>7.0f} s, bound {bound:.0f} s, {fleet.contests} contests")
        if way is sliding:
            limits.at_most("  budgets broken, and contests", fleet.broken + fleet.contests, 0)
            limits.at_most("  time, as a share of the lower bound", fleet.now / bound, 1.15)
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
