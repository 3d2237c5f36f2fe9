"""A controller that is between two starts when its swap is checked."""

import pytest
from msgspec.structs import replace

from kubehop.errors import KubehopError
from kubehop.model.layout import SCHEDULER
from kubehop.steps.swaps import swap
from tests.goals import kills
from tests.goals.commands import reaching, setting
from tests.memory import example


def change_with_the_scheduler_gone_for(reads, monkeypatch, folder):
    read_machine, gone = swap.read_machine, iter(range(reads))

    async def read(*arguments):
        node = await read_machine(*arguments)
        if next(gone, None) is None:
            return node
        others = {name: each for name, each in node.machine.processes.items() if name != SCHEDULER}
        return replace(node, machine=replace(node.machine, processes=others))

    monkeypatch.setattr(swap, "read_machine", read)
    cluster = example.cluster("cp1", "w1")
    kills.run(reaching(setting("scheduler.extraArgs.v=2")), cluster, folder)
    return cluster


def test_one_that_comes_back_is_waited_for(monkeypatch, tmp_path):
    cluster = change_with_the_scheduler_gone_for(3, monkeypatch, tmp_path)
    assert "--v=2" in cluster.machines["cp1"].processes[SCHEDULER].argv


def test_one_that_stays_away_fails_the_run(monkeypatch, tmp_path):
    with pytest.raises(KubehopError, match="kube-scheduler does not run"):
        change_with_the_scheduler_gone_for(1000, monkeypatch, tmp_path)
