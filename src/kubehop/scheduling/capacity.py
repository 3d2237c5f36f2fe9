"""What the scheduler is told of a cluster's workloads: budgets, and room for evicted pods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from kubehop.model.cluster.workloads import CORDON, NodeCapacity, Pod, Workloads
from kubehop.scheduling.budgets import covers_of
from kubehop.scheduling.census import Census
from kubehop.scheduling.placement import PodPlacer
from kubehop.scheduling.scheduler import DrainCapacity


def capacity_of(
    workloads: Workloads, pools: Mapping[str, str], draining: Iterable[str]
) -> DrainCapacity:
    """Work out what may drain now. `pools` has the pool of every worker."""
    census, rooms = Census(workloads.pods), workloads.rooms or ()
    held: dict[str, Counter[str]] = defaultdict(Counter)
    allowed = {}
    for cover in covers_of(workloads.budgets or (), census):
        # The controller's own count lags behind an eviction, and ours behind a change of scale.
        allowed[cover.budget.title] = max(0, min(cover.budget.allowed, cover.ready - cover.needed))
        for pod in filter(cover.holds, cover.pods):
            held[pod.node][cover.budget.title] += 1
    space = _Space(rooms, census, draining)
    unavailable = {r.name: pools[r.name] for r in rooms if r.name in pools and not r.usable}
    grace = {
        room.name: max((pod.grace for pod in census.on(room.name) if not pod.stays), default=0)
        for room in rooms
    }
    return DrainCapacity(unavailable, held, allowed, space.make_room, grace)


class _Space(PodPlacer):
    """Room that is promised to the pods of several nodes at once."""

    def __init__(
        self, rooms: Sequence[NodeCapacity], census: Census, draining: Iterable[str]
    ) -> None:
        super().__init__(rooms, census)
        self._closed = set(draining)
        self._guests: dict[str, list[Pod]] = defaultdict(list)
        self._turn = 0
        # Pods that have no node yet take their share first.
        for node in ("", *sorted(self._closed)):
            for pod in self._moving(node):
                self._place(pod)

    def make_room(self, node: str) -> bool:
        self._closed.add(node)
        placed: list[tuple[str, Pod]] = []
        pods = [*self._moving(node), *self._guests[node]]
        for pod in sorted(pods, key=lambda pod: pod.requests, reverse=True):
            if room := self._place(pod):
                placed.append((room, pod))
            elif self._could_move(pod):
                for room, guest in reversed(placed):
                    self._guests[room].pop()
                    self._charge(room, guest, -1)
                self._closed.remove(node)
                return False
        return True

    def _moving(self, node: str) -> list[Pod]:
        pods = (p for p in self._census.on(node) if p.controller and p.health != "ending")
        return [pod for pod in pods if not pod.stays and not pod.rules.tolerate(CORDON)]

    def _could_move(self, pod: Pod) -> bool:
        """Whether another node could ever run the pod. If not, keeping nodes open does not help."""
        rooms = self._apart_from_peers(pod, self._allowed(pod.rules))
        return any(room.name != pod.node for room in rooms)

    def _place(self, pod: Pod) -> str | None:
        rooms = self._allowed(pod.rules)
        # Going round spares each pod a walk past all the nodes that are full.
        self._turn += 1
        first = self._turn % max(1, len(rooms))
        in_turn = (rooms[index] for index in chain(range(first, len(rooms)), range(first)))
        for room in self._apart_from_peers(pod, in_turn):
            free = self._free[room.name]
            is_open = room.usable and room.name not in self._closed
            if is_open and all(amount <= free.get(name, 0) for name, amount in pod.requests):
                self._guests[room.name].append(pod)
                self._charge(room.name, pod, 1)
                return room.name
        return None

    def _charge(self, room: str, pod: Pod, times: int) -> None:
        for name, amount in pod.requests:
            self._free[room][name] = self._free[room].get(name, 0) - times * amount
