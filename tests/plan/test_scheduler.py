import random
from collections import Counter
from datetime import datetime

import pytest

from benchmarks.scheduler import Fleet, batches, sliding
from kubehop.model.cluster.workloads import Budget, NodeCapacity, Pod, Workloads
from kubehop.model.window import Window, closing, next_opening
from kubehop.scheduling.capacity import capacity_of
from kubehop.scheduling.scheduler import DrainCapacity, Policy, Scheduler, Worker

NAMES = ["w1", "w2", "w3", "w4"]


def scheduler(width, canary=False, **more):
    return Scheduler(map(Worker, NAMES), Policy(width, canary=canary, **more))


def test_by_default_workers_go_one_at_a_time_in_the_order_of_the_plan():
    each = Scheduler([Worker(n, pool=str(i % 2)) for i, n in enumerate(NAMES)], Policy())
    for name, result in zip(NAMES, ["deferred", "done", "done", "done"], strict=True):
        assert (each.start(DrainCapacity()), each.start(DrainCapacity())) == ([name], [])
        assert each.finish(name, result) == []


def test_unavailable_nodes_count_but_never_stall():
    assert scheduler(3).start(DrainCapacity({"x": ""})) == ["w1", "w2"]
    assert scheduler(2).start(DrainCapacity(dict.fromkeys("xyz", ""))) == ["w1"]


def test_failures_stop_the_run_and_a_failed_canary_its_pool():
    each = Scheduler(
        [Worker(n, n[0]) for n in ("a1", "a2", "b1", "b2", "b3")], Policy(4, {}, True, 2)
    )
    assert each.start(DrainCapacity()) == ["a1", "b1"]
    assert each.finish("a1", "failed") == ["a2"]
    each.finish("b1", "done")
    assert each.start(DrainCapacity({"a1": "a", "x": "", "y": ""})) == ["b2"]
    assert each.finish("b2", "failed") == ["b3"]


def test_the_canary_is_a_quick_node_and_then_the_slow_ones_go_first():
    each, seen = (
        scheduler(2, canary=True),
        DrainCapacity(grace={"w1": 30, "w2": 5, "w3": 60, "w4": 600}),
    )
    assert each.start(seen) == ["w2"]
    each.finish("w2", "done")
    assert each.start(seen) == ["w4", "w3"]


def capacity(cpu, pods, budgets=()):
    rooms = tuple(NodeCapacity(name, {}, (), {"cpu": cpu}) for name in NAMES)
    pods = tuple(
        Pod("ns", f"p{n}", node, {"app": "web"}, "ReplicaSet", "ready", requests=(("cpu", 1),))
        for n, node in enumerate(pods)
    )
    return capacity_of(Workloads(pods, rooms, budgets), dict.fromkeys(NAMES, ""), [])


@pytest.mark.parametrize(("cpu", "together"), [(1, 1), (2, 2), (4, 3)])
def test_only_as_many_go_as_the_rest_have_room_for(cpu, together):
    assert len(scheduler(4).start(capacity(cpu, NAMES))) == together


@pytest.mark.parametrize(("spare", "together"), [(0, 1), (1, 1), (2, 2)])
def test_only_as_many_go_as_a_budget_spares(spare, together):
    budget = Budget("ns", "web", {"matchLabels": {"app": "web"}}, 4 - spare, allowed=spare)
    assert len(scheduler(4).start(capacity(9, NAMES, (budget,)))) == together


@pytest.mark.parametrize("seed", range(100))
def test_every_limit_holds_and_every_node_has_its_turn(seed):
    pick = random.Random(seed)
    workers = [Worker(f"w{n}", pick.choice("ab"), pick.choice("xyz")) for n in range(30)]
    policy = Policy(pick.randint(1, 8), {"a": pick.randint(1, 3)})
    held = {w.name: Counter(pick.choices("pqrstuvw", k=pick.randint(0, 2))) for w in workers}
    allowed = {budget: pick.randint(0, 4) for budget in "pqrstuvw"}
    each, proven, order = Scheduler(workers, policy), set(), []
    while each.waiting or each.running:
        order += [each.running[name] for name in each.start(DrainCapacity({}, held, allowed))]
        running = list(each.running.values())
        assert 1 <= len(running) <= policy.width
        assert len({worker.zone for worker in running}) == 1
        for pool, count in Counter(worker.pool for worker in running).items():
            assert count <= (policy.pool_widths.get(pool, 8) if pool in proven else 1)
        for budget, spare in allowed.items():
            asked = [held[w.name][budget] for w in running if held[w.name][budget]]
            assert len(asked) < 2 or sum(asked) <= spare
        ended, result = pick.choice(running), pick.choice(["done", "done", "deferred"])
        each.finish(ended.name, result)
        proven |= {ended.pool} if result == "done" else set()
    assert Counter(order) == Counter(workers)
    zones = [worker.zone for worker in order]
    assert zones == sorted(zones, key=zones.index)


def test_simulated_nodes_contest_budgets_in_batches_and_never_in_the_window():
    assert batches(Fleet(60, 1), 12).contests > 0
    fleet = sliding(Fleet(60, 1), 12)
    assert (fleet.contests, len(fleet.done)) == (0, 60)


@pytest.mark.parametrize(
    ("now", "closes"),
    [
        ("2026-03-28T23:00+01:00", "2026-03-29T04:00+02:00"),  # The clocks change that night.
        ("2026-03-29T03:30+02:00", "2026-03-29T04:00+02:00"),
        ("2026-03-29T23:00+02:00", "2026-03-29T23:00+02:00"),
    ],
)
def test_a_window_runs_past_midnight_in_its_own_zone(now, closes):
    windows, now = [Window.parse("Fri-Sat 22:00-04:00 Europe/Berlin")], datetime.fromisoformat(now)
    assert closing(windows, now) == datetime.fromisoformat(closes)
    assert next_opening(windows, now) == datetime.fromisoformat("2026-04-03T22:00+02:00")
