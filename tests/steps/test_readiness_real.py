"""Kubelet restarts with no drain, against a real API server and disruption controller."""

import asyncio
from dataclasses import replace

import pytest

from kubehop.errors import PausedError
from kubehop.steps.precautions import readiness
from kubehop.steps.precautions.readiness import within_budgets
from tests.checks.staged_workloads import CORE, asking, disruption_controller, stage  # noqa: F401
from tests.real_api import api, real_api  # noqa: F401
from tests.steps.workers_run import THEIRS, run, specs  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

PROBED = [each | {"readinessProbe": {"tcpSocket": {"port": 80}}} for each in asking()]


@pytest.fixture(autouse=True)
def _no_kubelet_reports(monkeypatch):
    monkeypatch.setattr(readiness, "_REPORT_SECONDS", 0)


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
