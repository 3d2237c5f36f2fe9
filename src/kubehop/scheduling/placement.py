"""Where the replacements of a drained node's pods can run.

Rules that are not modelled, such as pod affinity, spread and host ports, are taken to be met. Each
answer is worked out once for all pods with equal rules and requests.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import msgspec

from kubehop.model.cluster.workloads import (
    CORDON,
    Amounts,
    Apart,
    Choice,
    NodeCapacity,
    Pod,
    Rules,
    Term,
)
from kubehop.model.selector import satisfies
from kubehop.scheduling.census import Census

Requests = tuple[tuple[str, int], ...]

_PLENTY = 128
"""With this many nodes to choose from, each pod of a drained node can have its own."""
_NAME = "metadata.name"
_STEADY = ("cpu", "memory")
"""A device's count drops to nothing for a while when its kubelet restarts."""


class Stranded(NamedTuple):
    pod: Pod
    why: str
    certain: bool
    """It holds wherever other pods have moved by then."""
    by_volume: bool = False


class PodPlacer:
    def __init__(self, rooms: Sequence[NodeCapacity], census: Census) -> None:
        self._rooms, self._census = {room.name: room for room in rooms}, census
        self._free = {room.name: _left(room, census.on(room.name)) for room in rooms}
        self._labelled: dict[tuple[str, str], list[NodeCapacity]] = defaultdict(list)
        for room in rooms:
            for label in (*room.labels.items(), (_NAME, room.name)):
                self._labelled[label].append(room)
        self._allowed = cache(self._find_allowed)
        self._fitting = cache(self._find_fitting)
        self._large_enough = cache(self._find_large_enough)
        self._occupied = cache(self._find_occupied)
        self._matching = cache(self._find_matching)

    def stranded(self, node: str) -> Iterator[Stranded]:
        """Yield the pods whose replacements find no node while this one alone is cordoned."""
        taken: dict[str, Counter[str]] = defaultdict(Counter)
        pods = self._census.on(node)
        moving = [p for p in pods if p.controller and not p.stays and p.health != "ending"]
        for pod in sorted(moving, key=lambda pod: pod.requests, reverse=True):
            if pod.rules.tolerate(CORDON):  # It can come straight back.
                continue
            fitting = self._fitting(pod.rules, pod.requests)
            for room in self._apart_from_peers(pod, (r for r in fitting if r.name != node)):
                free, used = self._free[room.name], taken[room.name]
                if all(amount + used[name] <= free.get(name, 0) for name, amount in pod.requests):
                    for name, amount in pod.requests:
                        used[name] += amount
                    break
            else:
                if len(fitting) < _PLENTY:
                    yield self._explain(pod)

    def _explain(self, pod: Pod) -> Stranded:
        def others(rooms: Iterable[NodeCapacity]) -> bool:
            return any(room.name != pod.node for room in rooms)

        rules = pod.rules
        if not others(self._allowed(rules)):
            if rules.volumes and not others(self._matching(rules.volumes)):
                return Stranded(pod, "no other node reaches its volume", True, by_volume=True)
            if not others(self._matching(rules.affinity + rules.volumes)):
                return Stranded(pod, "no other node meets its node selector or affinity", True)
            return Stranded(pod, "every other matching node is cordoned or tainted", True)
        if not others(self._large_enough(rules, pod.requests)):
            return Stranded(pod, "no other node is large enough for its requests", True)
        fitting = [r for r in self._fitting(rules, pod.requests) if r.name != pod.node]
        if fitting and not others(self._apart_from_peers(pod, fitting)):
            return Stranded(pod, "its anti-affinity rules out every other node", False)
        return Stranded(pod, "no other node has room for its requests", False)

    def _find_allowed(self, rules: Rules) -> list[NodeCapacity]:
        rooms = self._matching(rules.affinity + rules.volumes)
        return [room for room in rooms if all(map(rules.tolerate, room.taints))]

    def _find_fitting(self, rules: Rules, requests: Requests) -> list[NodeCapacity]:
        rooms = (room for room in self._allowed(rules) if _fits(requests, self._free[room.name]))
        return list(islice(rooms, _PLENTY))

    def _find_large_enough(self, rules: Rules, requests: Requests) -> list[NodeCapacity]:
        """Find up to two nodes of that size. Two, since one may be the node that is drained."""
        steady = tuple(each for each in requests if each[0] in _STEADY)
        return list(islice((r for r in self._allowed(rules) if _fits(steady, r.allocatable)), 2))

    def _find_matching(self, choices: tuple[Choice, ...]) -> list[NodeCapacity]:
        shortlists = [self._shortlist(choice) for choice in choices] or [[self._rooms.values()]]
        groups = min(shortlists, key=_size)
        return [
            room
            for room in {room.name: room for group in groups for room in group}.values()
            if all(any(_meets(room, term) for term in choice) for choice in choices)
        ]

    def _shortlist(self, choice: Choice) -> list[Collection[NodeCapacity]]:
        """Return groups of nodes that together include every node that meets the choice."""
        groups: list[Collection[NodeCapacity]] = []
        for term in choice:
            options = [
                [self._labelled.get((each.key, value), []) for value in each.values]
                for each in (*term.match_expressions, *term.match_fields)
                if each.operator == "In"
            ]
            if not options:
                return [self._rooms.values()]
            groups += min(options, key=_size)
        return groups

    def _apart_from_peers(self, pod: Pod, rooms: Iterable[NodeCapacity]) -> Iterable[NodeCapacity]:
        if not pod.apart:
            return rooms
        rules = [
            (each.topology_key, self._occupied(pod.namespace, msgspec.json.encode(each)))
            for each in pod.apart
        ]
        own = {pod.node}
        return (
            room
            for room in rooms
            if all(nodes.get(room.labels.get(key), own) <= own for key, nodes in rules)
        )

    def _find_occupied(self, namespace: str, rule: bytes) -> dict[str | None, set[str]]:
        """Find, by zone or other topology value, the nodes that run a pod that the rule selects."""
        apart = msgspec.json.decode(rule, type=Apart)
        nodes: dict[str | None, set[str]] = defaultdict(set)
        for peer in self._census.select(namespace, apart.selector):
            room = self._rooms.get(peer.node)
            if room and peer.health != "ending" and apart.topology_key in room.labels:
                nodes[room.labels[apart.topology_key]].add(room.name)
        return nodes


def _size(groups: Iterable[Collection[NodeCapacity]]) -> int:
    return sum(map(len, groups))


def _left(room: NodeCapacity, pods: Iterable[Pod]) -> Amounts:
    free = dict(room.allocatable)
    for pod in pods:
        if pod.health != "ending":
            for name, amount in pod.requests:
                free[name] = free.get(name, 0) - amount
    return free


def _fits(requests: Requests, free: Amounts) -> bool:
    return all(amount <= free.get(name, 0) for name, amount in requests)


def _meets(room: NodeCapacity, term: Term) -> bool:
    """Whether a node meets a selector term. An empty term selects no node."""
    requirements = [(each, room.labels.get(each.key)) for each in term.match_expressions]
    requirements += [(each, room.name) for each in term.match_fields]
    return bool(requirements) and all(
        satisfies(value, e.operator, e.values) for e, value in requirements
    )
