"""--after-node runs once for each --before-node, even if a run is killed between them."""

import pytest

from kubehop.engine.turn import undo_leftovers
from kubehop.errors import RefusedError
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Roll, Workers
from kubehop.observe.cluster import read_api
from kubehop.steps.context import Run
from kubehop.steps.precautions.hooks import around_node
from kubehop.steps.workers.cordon import cordon, uncordon
from tests.memory import access, example

ROLL = Roll("w1", None, True, None, True)
HOOKS = Limits(before_node="before", after_node="after")


class Killed(BaseException):
    """As after kill -9, nothing that handles errors runs."""


class Operator:
    """Runs w1's turn on a cluster in memory. A hook fails if it is named `broken`."""

    def __init__(self):
        self.cluster, self.calls = example.cluster("cp1", "w1"), []

    async def call(self, command, facts, *_):
        self.calls.append(
            f"{command} {facts['KUBEHOP_NODE']} {facts.get('KUBEHOP_RESULT', '')}".strip()
        )
        return "exited with 1" if command == "broken" else ""

    def turn(self, *steps, limits=HOOKS):
        async def work(opened):
            run = Run(opened, await read_api(opened.api), limits, lambda _: False)
            async with around_node(run, ROLL):
                for step in steps:
                    await step(run, "w1")

        self.calls.clear()
        access.run(self.cluster, work)
        return self.calls

    def killed_after(self, *steps):
        async def kill(*_):
            raise Killed

        with pytest.raises(Killed):
            self.turn(*steps, kill)

    def start_again(self, *coming, limits=HOOKS):
        self.calls.clear()
        access.run(self.cluster, lambda opened: undo_leftovers(opened, limits, *coming))
        return self.calls


@pytest.fixture
def operator(monkeypatch):
    made = Operator()
    monkeypatch.setattr("kubehop.steps.precautions.hooks.call", made.call)
    return made


def test_a_kill_after_the_uncordon_leaves_one_call_for_the_next_run_that_has_the_hook(operator):
    operator.killed_after(cordon, uncordon)
    assert operator.start_again(limits=Limits()) == []
    assert operator.start_again() == ["after w1 paused"]
    assert operator.start_again() == []


def test_a_node_that_is_still_cordoned_gets_the_call_when_its_turn_ends(operator):
    operator.killed_after(cordon)
    assert operator.start_again() == []
    assert operator.turn(uncordon) == ["before w1", "after w1 done"]
    assert operator.start_again() == []


def test_a_node_that_was_cordoned_by_hand_waits_only_if_it_rolls_again(operator):
    def cordon_by_hand(run, name):
        return run.access.api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})

    operator.killed_after(cordon_by_hand)
    assert operator.start_again([Workers((ROLL,))]) == []
    assert operator.start_again() == ["after w1 paused"]


def test_a_call_that_failed_is_made_again(operator):
    with pytest.raises(RefusedError, match="--after-node"):
        operator.turn(limits=Limits(after_node="broken"))
    assert operator.start_again() == ["after w1 done"]


@pytest.mark.parametrize(("killed", "owed"), [(False, []), (True, ["after w1 paused"])])
def test_a_first_hook_that_fails_neither_adds_a_call_nor_drops_one(operator, killed, owed):
    if killed:
        operator.killed_after()
    with pytest.raises(RefusedError, match="--before-node"):
        operator.turn(limits=Limits(before_node="broken", after_node="after"))
    assert operator.start_again() == owed
