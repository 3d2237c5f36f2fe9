"""Kubelet restarts with no drain, against a real API server and disruption controller."""

import asyncio
from dataclasses import replace

import pytest

from kubehop.errors import PausedError
from kubehop.kube.workloads.pods import Pod
from kubehop.steps.precautions import readiness
from kubehop.steps.precautions.readiness import within_budgets
from tests.checks.staged_workloads import CORE, asking, disruption_controller, stage  # noqa: F401
from tests.real_api import api, real_api  # noqa: F401
from tests.steps.workers_run import THEIRS, run, specs  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

PROBED = [each | {"readinessProbe": {"tcpSocket": {"port": 80}}} for each in asking()]


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(readiness, "_REPORT_SECONDS", 0)
    monkeypatch.setattr(readiness, "_SECOND_TRY_SECONDS", 1)


async def restart(run, name, order):
    async with within_budgets(run, name):
        order.append("stop")
        await asyncio.sleep(0.2)
        order.append("start")


async def test_nodes_that_share_a_budget_take_turns(run, stage):
    await stage.app("web", ["w1", "w2", "w3"], containers=PROBED)
    await stage.budget("web", healthy=3, minAvailable=2)
    order = []
    await asyncio.gather(*(restart(run, name, order) for name in ("w1", "w2")))
    assert order == ["stop", "start"] * 2


async def test_a_pod_too_many_moves_first(run, stage):
    metadata = await stage.app("web", ["w1", "w1", "w2"], containers=PROBED)
    await stage.budget("web", healthy=3, minAvailable=2)
    order = []
    restarting = asyncio.create_task(restart(run, "w1", order))
    async with asyncio.timeout(60):
        while not any("moved drains/web-0" in line for line in run.access.said):
            await asyncio.sleep(0.05)
        assert not order
        await stage.api.delete(f"{CORE}/pods/web-0", {"gracePeriodSeconds": 0})
        await stage.pod("heir", "w3", metadata, containers=PROBED)
        await restarting
    assert await specs(run) == [{"taints": [THEIRS]}] * 3


async def replace_evicted(stage, metadata, nodes):
    """Stand in for a scheduler that puts each evicted pod's heir on the next of these nodes."""
    for number, node in enumerate(nodes):
        evicted = []
        while not evicted:
            await asyncio.sleep(0.05)
            pods = await stage.api.list(f"{CORE}/pods", Pod)
            evicted = [pod.metadata.name for pod in pods if pod.metadata.deletion_timestamp]
        await stage.api.delete(f"{CORE}/pods/{evicted[0]}", {"gracePeriodSeconds": 0})
        await stage.pod(f"heir-{number}", node, metadata, containers=PROBED)


async def restart_with_heirs_on(run, stage, nodes):
    metadata = await stage.app("web", ["w1", "w1", "w2"], containers=PROBED)
    await stage.budget("web", healthy=3, minAvailable=2)
    scheduler = asyncio.create_task(replace_evicted(stage, metadata, nodes))
    try:
        async with asyncio.timeout(120):
            await restart(run, "w1", [])
    finally:
        scheduler.cancel()


def moves(run):
    return sum("moved drains/" in line for line in run.access.said)


async def test_heirs_that_land_on_the_same_node_get_a_second_try(run, stage):
    await restart_with_heirs_on(run, stage, ["w1", "w1", "w3"])
    assert moves(run) == 3


async def test_heirs_that_land_there_twice_pause_the_run(run, stage):
    with pytest.raises(PausedError, match="no pod can move"):
        await restart_with_heirs_on(run, stage, ["w1"] * 5)
    assert moves(run) == 4


async def test_a_waived_budget_gets_no_second_try(run, stage):
    run.waives = "BudgetDeadlock=drains/web".__eq__
    await restart_with_heirs_on(run, stage, ["w1"] * 5)
    assert moves(run) == 2


async def test_a_pod_that_is_slow_to_be_made_again_is_waited_for(run, stage):
    metadata = await stage.app("web", ["w1", "w1", "w2"], containers=PROBED)
    await stage.budget("web", healthy=3, minAvailable=2)
    restarting = asyncio.create_task(restart(run, "w1", []))
    async with asyncio.timeout(60):
        while not moves(run):
            await asyncio.sleep(0.05)
        await stage.api.delete(f"{CORE}/pods/web-0", {"gracePeriodSeconds": 0})
        done, _ = await asyncio.wait([restarting], timeout=2.5)
        assert not done
        await stage.pod("web-0", "w3", metadata, containers=PROBED)
        await restarting


async def test_a_pod_that_becomes_ready_while_budgets_are_read_counts(run, stage, monkeypatch):
    metadata = await stage.app("web", ["w1", "w2", "w3"], containers=PROBED)
    await stage.budget("web", healthy=3, maxUnavailable=1)
    list_budgets = readiness.list_budgets

    async def after_a_new_pod(api):
        monkeypatch.setattr(readiness, "list_budgets", list_budgets)
        await stage.pod("late", "w1", metadata, containers=PROBED)
        return await list_budgets(api)

    monkeypatch.setattr(readiness, "list_budgets", after_a_new_pod)
    run.limits = replace(run.limits, soft_taint=False)
    with pytest.raises(PausedError, match="no pod can move"):
        await restart(run, "w1", [])


async def test_a_budget_that_is_short_already_pauses_until_waived(run, stage):
    await stage.app("web", ["w1", "w2"], containers=PROBED)
    await stage.unready("web-1", 20, "CrashLoopBackOff")
    await stage.budget("web", healthy=1, minAvailable=1)
    run.limits, order = replace(run.limits, drain_timeout=0), []
    with pytest.raises(PausedError, match="--waive BudgetUnhealthy=drains/web"):
        await restart(run, "w1", order)
    run.waives = "BudgetUnhealthy=drains/web".__eq__
    await restart(run, "w1", order)
    assert order == ["stop", "start"]


@pytest.mark.parametrize(("pods", "check"), [(1, "BudgetNeverMet"), (2, "BudgetDeadlock")])
async def test_a_budget_that_no_move_can_keep_pauses_until_waived(run, stage, pods, check):
    await stage.app("db", ["w1"] * pods, containers=PROBED)
    await stage.budget("db", healthy=pods, minAvailable=1)
    run.limits, order = replace(run.limits, soft_taint=False), []
    with pytest.raises(PausedError, match=f"--waive {check}=drains/db"):
        await restart(run, "w1", order)
    assert order == []
    run.waives = f"{check}=drains/*".__eq__
    await restart(run, "w1", order)
    assert "drains/db is short" in "".join(run.access.said)


async def test_a_pod_with_no_probe_counts_against_no_budget(run, stage):
    await stage.app("db", ["w1"], containers=asking())
    await stage.budget("db", healthy=1, minAvailable=1)
    order = []
    await restart(run, "w1", order)
    assert (order, run.access.said) == (["stop", "start"], [])
