"""Routes against an exhaustive search that knows only the moves and `violations`."""

import heapq
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.model.planning.route import RouteStep
from kubehop.model.version import Version
from kubehop.skew.policy import violations
from kubehop.skew.route import route
from tests.skew.clusters import cluster, v, with_node, with_static_pods


def instants(state, step, proxy_moves):
    """The cluster after each single change of a step."""
    to = str(step.to)
    if step.kind == "control-plane":
        for name in step.nodes:
            yield (state := with_static_pods(state, name, to))
        yield (state := replace(state, stored=step.to))
        if proxy_moves and state.kube_proxy:
            yield (state := replace(state, kube_proxy=step.to))
    for name in step.nodes:
        yield (state := with_node(state, name, kubelet=to))


def exact(minor):
    return Version(1, minor, 1)


def fewest_drains(start, target, workers, movable, kube_proxy_moves):
    """Dijkstra over every legal order of moves. None when no order reaches the target."""
    free = {n.name for n in start.workers if workers != "hold" and n.name in movable}
    order = count()
    queue, seen = [(0, next(order), start)], set()
    while queue:
        drains, _, state = heapq.heappop(queue)
        if state in seen:
            continue
        seen.add(state)
        oldest = min(node.apiserver for node in state.control_planes)
        rolling = [node for node in state.workers if node.name in free]
        if oldest == target and (workers != "all" or all(n.kubelet == target for n in rolling)):
            return drains
        newest = max(node.apiserver for node in state.control_planes)
        moves = [
            RouteStep("control-plane", exact(minor), ("cp1", "cp2"))
            for minor in range(newest.minor, min(oldest.minor + 1, target.minor) + 1)
        ] + [
            RouteStep("workers", exact(minor), (node.name,))
            for node in rolling
            for minor in range(node.kubelet.minor, oldest.minor + 1)
        ]
        for move in moves:
            passed = list(instants(state, move, kube_proxy_moves))
            if not any(map(violations, passed)):
                heapq.heappush(queue, (drains + (move.kind == "workers"), next(order), passed[-1]))
    return None


@st.composite
def upgrades(draw):
    minor = draw(st.integers(23, 31))
    lagging = st.builds("1.{}.{}".format, st.integers(minor - 3, minor), st.integers(0, 1))
    legal = lagging.filter(lambda text: not violations(cluster(str(exact(minor)), text)))
    workers = draw(st.lists(legal, min_size=1, max_size=2))
    start = cluster(str(exact(minor)), *workers, proxy=draw(legal))
    if draw(st.booleans()):
        start = replace(start, kube_proxy=None)
    options = {
        "workers": draw(st.sampled_from(["all", "minimal", "hold"])),
        "movable": draw(st.sampled_from([{"w1", "w2"}, {"w1", "w2"}, {"w1"}])),
        "kube_proxy_moves": draw(st.sampled_from([True, True, False])),
    }
    return start, exact(minor + draw(st.integers(0, 5))), options


EVERYTHING = {"workers": "all", "movable": {"w1", "w2"}, "kube_proxy_moves": True}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(upgrades())
@example((cluster("1.23.1", "1.22.1", "1.23.1"), v("1.29.1"), EVERYTHING))
@example((cluster("1.31.1", "1.28.1", proxy="1.28.1"), v("1.35.1"), EVERYTHING))
def test_routes_are_legal_and_as_short_as_any_from_every_instant(upgrade):
    state, target, options = upgrade
    via = [exact(minor) for minor in range(23, target.minor)]
    best = fewest_drains(state, target, **options)
    if best is None:
        with pytest.raises(RefusedError):
            route(state, target, via=via, **options)
        return

    planned = route(state, target, via=via, **options)
    assert planned.drains == best
    for index, step in enumerate(planned.steps):
        later = planned.steps[index + 1 :]
        for instant in instants(state, step, options["kube_proxy_moves"]):
            best -= step.kind == "workers"
            assert violations(instant) == []
            rest = route(instant, target, via=via, **options)
            assert rest.drains == best == fewest_drains(instant, target, **options)
            assert rest.steps in (later, (unfinished(step, instant), *later))
        state = instant

    assert route(state, target, via=via, **options).steps == ()
    assert {node.kubelet for node in state.control_planes} == {state.stored} == {target}
    assert planned.held == tuple(node.name for node in state.workers if node.kubelet < target)


def unfinished(step, state):
    if step.kind == "control-plane":
        return step
    left = (n.name for n in state.workers if n.name in step.nodes and n.kubelet != step.to)
    return replace(step, nodes=tuple(left))
