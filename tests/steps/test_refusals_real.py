"""Drains against a real API server, with a real webhook and pods that come back."""

import asyncio
import threading
from dataclasses import replace as changed

import httpx
import pytest

from kubehop.errors import PausedError, RefusedError
from kubehop.kube.client import DeniedError
from kubehop.kube.connection import session
from kubehop.steps.workers import drain as draining
from kubehop.steps.workers.cordon import cordon
from kubehop.steps.workers.drain import drain
from tests.checks.staged_workloads import BUDGETS, CORE, disruption_controller, stage  # noqa: F401
from tests.eviction_webhook import CONFIGURATIONS, KUBEVIRT, NAME, STRIMZI, serving
from tests.real_api import api, real_api  # noqa: F401
from tests.steps.workers_run import roll, run, specs  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

AT_ONCE = {"terminationGracePeriodSeconds": 0}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(draining, "_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(draining, "_WEBHOOK_SECONDS", 0)


async def eventually(holds):
    async with asyncio.timeout(120):
        while not await holds():
            await asyncio.sleep(0.02)


@pytest.fixture
async def webhook(stage, tmp_path):
    """By pod, a function that gives the webhook's answer."""
    answers = {"probe": lambda: STRIMZI}

    async def is_asked():
        try:
            await stage.api.create(f"{CORE}/pods/probe/eviction", {"metadata": {"name": "probe"}})
        except RefusedError as error:
            return isinstance(error, DeniedError)

    with serving(tmp_path, lambda pod: answers.get(pod, lambda: None)()) as configuration:
        await stage.make(CONFIGURATIONS, NAME, webhooks=configuration["webhooks"])
        await eventually(is_asked)
        yield answers


async def hears(run, text):
    async def heard():
        return any(text in line for line in run.access.said)

    await eventually(heard)


@pytest.mark.parametrize("refusal", [KUBEVIRT, STRIMZI], ids=["KubeVirt", "Strimzi"])
async def test_the_node_stays_cordoned_while_an_operator_moves_the_pod(
    run, stage, webhook, refusal
):
    asked = []
    webhook["db-0"] = lambda: asked.append(1) or refusal
    await stage.app("db", ["w1"])
    rolling = asyncio.create_task(roll(run))
    await hears(run, f'drains/db-0 (admission webhook "{NAME}" denied the request: ')
    assert refusal["message"] in run.access.said[0]

    async def asked_again():
        return len(asked) > 2

    await eventually(asked_again)
    assert (await specs(run))[0]["unschedulable"]
    await stage.api.delete(f"{CORE}/pods/db-0", {"gracePeriodSeconds": 0})
    await rolling
    assert run.ledger.states["w1"].endswith("is Ready, uncordoned")


async def test_no_code_of_a_webhook_is_final_or_passes_for_an_eviction(run, stage, webhook):
    codes = (400, 401, 403, 404, 409, 429, 500, 503)
    await stage.app("db", ["w1"] * len(codes), **AT_ONCE)
    for number, code in enumerate(codes):
        answers = [{"code": code, "message": "etcdserver: leader changed"}] * 3
        webhook[f"db-{number}"] = lambda answers=answers: answers.pop() if answers else None
    await drain(run, "w1")
    assert (await stage.api.get(f"{CORE}/pods"))["items"] == []


async def test_at_the_limit_each_refusal_is_quoted_as_plain_text(run, stage, webhook):
    await stage.app("api", ["w1"])
    await stage.budget("api", healthy=1, minAvailable=1)
    await stage.app("vm", ["w1"])
    webhook["vm-0"] = lambda: {"code": 429, "message": "busy\n\x1b[2Jone\ntwo\nthree\nfour"}
    with pytest.raises(PausedError) as paused:
        await roll(run, drain_timeout=0.1)
    said = str(paused.value)
    assert "denied the request: busy  [2Jone two three four), drains/api-0 (The disruption" in said
    assert "not answering" not in said
    assert run.ledger.states["w1"].endswith("uncordoned; deferred")


async def test_a_webhook_is_not_asked_in_every_round(run, stage, webhook, monkeypatch):
    monkeypatch.setattr(draining, "_WEBHOOK_SECONDS", 3600)
    asked = []
    webhook["db-0"] = lambda: asked.append(1) or STRIMZI
    await stage.app("db", ["w1"])
    run.limits = changed(run.limits, drain_timeout=0.3)
    with pytest.raises(PausedError, match="Strimzi"):
        await drain(run, "w1")
    assert asked == [1]


async def test_an_eviction_outlasts_a_webhook_that_hangs(run, stage, webhook, monkeypatch):
    released = threading.Event()
    webhook["db-0"] = lambda: released.wait() and None
    path = f"{CONFIGURATIONS}/{NAME}"
    [hook] = (await stage.api.get(path))["webhooks"]
    await stage.api.patch(path, {"webhooks": [hook | {"timeoutSeconds": 1}]})
    await stage.app("db", ["w1"], **AT_ONCE)
    monkeypatch.setattr(session, "_TIMEOUT", httpx.Timeout(60, read=0.3))
    try:
        await drain(run, "w1")
    finally:
        released.set()
        monkeypatch.undo()
    assert await stage.api.find(f"{CORE}/pods/db-0") is None


async def test_budgets_that_overlap_for_a_moment_are_waited_out(run, stage):
    await stage.app("osd", ["w1"], **AT_ONCE)
    await stage.budget("osd", healthy=1, maxUnavailable=1)
    await stage.budget("osd", "osd-host", healthy=1, maxUnavailable=0)
    emptying = asyncio.create_task(drain(run, "w1"))
    await hears(run, "more than one PodDisruptionBudget")
    await stage.api.delete(f"{BUDGETS}/osd-host")
    await emptying
    assert await stage.api.find(f"{CORE}/pods/osd-0") is None


@pytest.mark.parametrize("cordoned", [True, False])
async def test_a_pod_that_comes_back_to_a_cordoned_node_is_left(run, stage, cordoned):
    metadata = await stage.app("pinned", ["w1"])
    if cordoned:
        await cordon(run, "w1")
    emptying = asyncio.create_task(drain(run, "w1"))
    await hears(run, "drains/pinned-0 to end")
    await stage.pod("pinned-1", "w1", metadata, **AT_ONCE)
    await stage.api.delete(f"{CORE}/pods/pinned-0", {"gracePeriodSeconds": 0})
    await emptying
    left = [each["metadata"] for each in (await stage.api.get(f"{CORE}/pods"))["items"]]
    assert [(each["name"], each.get("deletionTimestamp")) for each in left] == (
        [("pinned-1", None)] if cordoned else []
    )


async def test_a_node_that_dies_is_named_and_not_the_budget(run, stage):
    await stage.app("db", ["w1"])
    await stage.budget("db", healthy=1, minAvailable=1)
    dead = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    await stage.api.patch("/api/v1/nodes/w1/status", {"status": dead})
    with pytest.raises(PausedError, match=r"w1 was not drained .* which is not Ready") as paused:
        await roll(run, drain_timeout=0.1)
    assert "budget" not in str(paused.value)
    assert "left cordoned" in run.ledger.states["w1"]


async def test_a_node_that_is_deleted_in_its_drain_is_skipped(run, stage):
    await stage.app("db", ["w1"])
    await stage.budget("db", healthy=1, minAvailable=1)
    rolling = asyncio.create_task(roll(run))
    await hears(run, "budget db")
    await stage.api.delete("/api/v1/nodes/w1")
    await rolling
    assert run.ledger.states["w1"] == "deleted during the run, and skipped"
    assert run.ledger.states["w3"].endswith("is Ready, uncordoned")
