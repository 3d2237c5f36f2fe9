"""Pods that a drain must not destroy. The real Job controller says what an eviction does."""

import asyncio
from dataclasses import replace as changed
from datetime import UTC, datetime, timedelta

import pytest

from kubehop.errors import PausedError
from kubehop.kube.client import connect
from kubehop.kube.nodes import list_nodes
from kubehop.steps.workers.drain import drain
from tests.checks.staged_workloads import (  # noqa: F401
    CORE,
    NAMESPACE,
    asking,
    controller,
    disruption_controller,
    hop,
    stage,
)
from tests.real_api import api, real_api  # noqa: F401
from tests.steps.workers_run import roll, run, specs  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
NAMED = {("JobCannotRetry", "batch", "warning")}
LONG_AGO = "2020-01-01T00:00:00Z"  # The controller's back-off is then over.
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


@pytest.fixture(scope="module")
def job_controller(real_api, binaries, tmp_path_factory):
    with controller("job", real_api, binaries, tmp_path_factory.mktemp("jobs")):
        yield


@pytest.fixture
async def job(stage, job_controller):
    staged = StagedJob(stage.api)
    yield staged
    await stage.api.delete(f"{JOBS}/batch", {"propagationPolicy": "Background"})
    for pod in await staged.pods():
        path = f"{CORE}/pods/{pod['metadata']['name']}"
        await stage.api.delete(path, {"gracePeriodSeconds": 0})
        await eventually(lambda path=path: is_gone(stage.api, path))


async def is_gone(api, path):
    return await api.find(path) is None


async def eventually(holds):
    async with asyncio.timeout(90):
        while not await holds():
            await asyncio.sleep(0.05)


class StagedJob:
    """The Job `batch`. The test stands in for the scheduler and the kubelet."""

    def __init__(self, api):
        self.api = api

    async def start(self, nodes, **spec):
        template = {"spec": {"restartPolicy": "Never", "containers": asking()}}
        spec = {"parallelism": len(nodes), "template": template, **spec}
        await self.api.create(JOBS, {"metadata": {"name": "batch"}, "spec": spec})
        return [await self.run_next(node) for node in nodes]

    async def pods(self, **selectors):
        listed = await self.api.get(f"{CORE}/pods", labelSelector="job-name=batch", **selectors)
        return listed["items"]

    async def unscheduled(self):
        return await self.pods(fieldSelector="spec.nodeName=")

    async def run_next(self, node):
        await eventually(self.unscheduled)
        name = (await self.unscheduled())[0]["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        await self.api.create(f"{CORE}/pods/{name}/binding", binding)
        await self.api.patch(f"{CORE}/pods/{name}/status", {"status": {"phase": "Running"}})
        return name

    async def end(self, pod, code):
        state = {"terminated": {"exitCode": code, "finishedAt": LONG_AGO}}
        status = {
            "phase": "Failed" if code else "Succeeded",
            "containerStatuses": [{"name": "main", "state": state}],
        }
        await self.api.patch(f"{CORE}/pods/{pod}/status", {"status": status})

    async def status(self):
        return (await self.api.get(f"{JOBS}/batch"))["status"]

    async def is_over(self):
        return (await self.status()).get("conditions")

    async def is_retried_after_evicting(self, pods):
        for pod in pods:
            await self.api.create(f"{CORE}/pods/{pod}/eviction", {"metadata": {"name": pod}})
        for pod in pods:
            await self.end(pod, 143)

        async def decided():
            return await self.is_over() or len(await self.unscheduled()) == len(pods)

        await eventually(decided)
        return not await self.is_over()

    async def evicted(self):
        return [pod for pod in await self.pods() if "deletionTimestamp" in pod["metadata"]]


def policy(*rules):
    return {"podFailurePolicy": {"rules": rules}}


def on_condition(action, condition="DisruptionTarget"):
    return {"action": action, "onPodConditions": [{"type": condition, "status": "True"}]}


def on_exit(action, operator, *codes):
    return {"action": action, "onExitCodes": {"operator": operator, "values": codes}}


def indexed(limit):
    return {"completionMode": "Indexed", "completions": 1, "backoffLimitPerIndex": limit}


NO_RETRY, IGNORE = {"backoffLimit": 0}, on_condition("Ignore")
# The Job's spec, its pods, its earlier failures, and whether evicted pods are replaced.
CASES = {
    "default": ({}, 1, 0, True),
    "no retries": (NO_RETRY, 1, 0, False),
    "one retry left": ({"backoffLimit": 2}, 1, 1, True),
    "retries used up": ({"backoffLimit": 1}, 1, 1, False),
    "more pods than retries": ({"backoffLimit": 1}, 2, 0, False),
    "index has a retry": (indexed(1), 1, 0, True),
    "index has used its retry": (indexed(1), 1, 1, False),
    "disruption fails the index": (indexed(3) | policy(on_condition("FailIndex")), 1, 0, False),
    "disruption fails the Job": (policy(on_condition("FailJob")), 1, 0, False),
    "disruption is ignored": (NO_RETRY | policy(IGNORE), 1, 0, True),
    "earlier rules do not match": (
        NO_RETRY | policy(on_exit("FailJob", "In", 42), on_condition("FailJob", "Bug"), IGNORE),
        *(1, 0, True),
    ),
    "an earlier rule matches": (policy(on_exit("FailJob", "NotIn", 42), IGNORE), 1, 0, False),
    "signals are ignored": (NO_RETRY | policy(on_exit("Ignore", "In", 137, 143)), 1, 0, True),
}


@pytest.mark.parametrize(("spec", "count", "failures", "retried"), CASES.values(), ids=CASES)
async def test_the_plan_names_just_the_jobs_that_the_controller_would_not_retry(
    stage, job, spec, count, failures, retried
):
    await stage.nodes("w1", "w2")
    pods = await job.start(["w1"] * count, **spec)
    for _ in range(failures):
        await job.end(pods.pop(), 1)
        pods.append(await job.run_next("w1"))

    async def counted():
        return (await job.status()).get("failed", 0) == failures

    await eventually(counted)
    verdicts = await stage.verdicts("w1")
    assert await job.is_retried_after_evicting(pods) == retried
    assert verdicts == (set() if retried else NAMED)


async def test_a_work_queue_starts_no_pod_once_one_has_succeeded(stage, job):
    await stage.nodes("w1", "w2")
    done, working = await job.start(["w1", "w1"])
    await job.end(done, 0)

    async def counted():
        return (await job.status()).get("succeeded")

    await eventually(counted)
    assert await stage.verdicts("w1") == NAMED
    assert not await job.is_retried_after_evicting([working])


async def test_the_plan_names_the_drain_at_which_the_retries_run_out(stage, job):
    await stage.nodes("w1", "w2", "w3")
    await job.start(["w1", "w2"], backoffLimit=1)
    assert await stage.verdicts("w2", "w3") == set()
    [finding] = await stage.findings(hop(drains=["w1", "w2"]))
    assert "drain of w2" in finding.message


async def test_a_drain_waits_for_the_job_and_leaves_its_finished_pod(run, stage, job):
    [pod] = await job.start(["w1"], **NO_RETRY)
    await stage.app("db", ["w1"], terminationGracePeriodSeconds=0)
    draining = asyncio.create_task(drain(run, "w1"))

    async def has_looked():
        return run.access.said

    await eventually(has_looked)
    assert await job.evicted() == []
    assert "waiting for the Job drains/batch to end" in run.access.said[0]
    assert not await is_gone(stage.api, f"{CORE}/pods/db-0")
    await job.end(pod, 0)
    await draining
    await eventually(job.is_over)
    assert (await job.status())["succeeded"] == 1
    assert await is_gone(stage.api, f"{CORE}/pods/db-0")
    assert (len(await job.pods()), await job.evicted()) == (1, [])


async def test_at_the_limit_the_node_is_deferred_and_the_job_runs_on(run, job):
    await job.start(["w1"], **NO_RETRY)
    with pytest.raises(PausedError) as paused:
        await roll(run, drain_timeout=0.2)
    assert await job.evicted() == []
    assert "--waive JobCannotRetry=drains/batch" in str(paused.value)
    assert [node.name for node in await list_nodes(run.access.api) if node.deferred] == ["w1"]
    assert not any(spec.get("unschedulable") for spec in await specs(run))


@pytest.mark.parametrize(
    ("waiver", "evicted"),
    [("JobCannotRetry", 1), ("JobCannotRetry=drains/batch", 1), ("JobCannotRetry=drains/b", 0)],
)
async def test_a_waiver_lets_the_job_be_evicted(run, job, waiver, evicted):
    await job.start(["w1"], **NO_RETRY)
    run.waives, run.stop_reason = waiver.__eq__, "One round is enough."
    with pytest.raises(PausedError):
        await drain(run, "w1")
    assert len(await job.evicted()) == evicted


async def test_drains_that_overlap_share_the_retries(run, job):
    await job.start(["w1", "w2"], backoffLimit=1)
    run.limits = changed(run.limits, drain_timeout=1)
    await asyncio.gather(drain(run, "w1"), drain(run, "w2"), return_exceptions=True)
    assert len(await job.evicted()) == 1


async def test_waiting_ends_when_the_node_would_not_finish_in_time(run, job):
    await job.start(["w1"], **NO_RETRY)
    until = datetime.now(UTC) + timedelta(seconds=30)
    run.limits = changed(run.limits, until=until, drain_timeout=5)
    with pytest.raises(PausedError, match="would not finish by the time given with --until"):
        await drain(run, "w1")


async def test_jobs_that_cannot_be_read_block_the_plan_and_hold_the_drain(
    run, stage, job, real_api, tmp_path
):
    rules = [{"apiGroups": ["", "policy"], "resources": ["*"], "verbs": ["*"]}]
    await stage.make(f"{RBAC}/clusterroles", "no-jobs", rules=rules)
    role, user = {"kind": "ClusterRole", "name": "no-jobs"}, {"kind": "User", "name": "nobody"}
    await stage.make(f"{RBAC}/clusterrolebindings", "no-jobs", roleRef=role, subjects=[user])
    await job.start(["w1"])
    kubeconfig = real_api.write_kubeconfig(tmp_path / "config", {"token": real_api.plain_token})
    async with connect(kubeconfig, None) as limited:

        async def blockers(node):
            found = await stage.findings(hop(drains=[node]), api=limited)
            return [(each.check, each.subject) for each in found if each.severity == "blocker"]

        assert await blockers("w1") == [("WorkloadsUnread", "jobs")]
        assert await blockers("w2") == []
        run.access.api, run.limits = limited, changed(run.limits, drain_timeout=0.2)
        with pytest.raises(PausedError, match=r"could not be read .*forbidden"):
            await drain(run, "w1")
    assert await job.evicted() == []


@pytest.mark.parametrize(
    ("annotation", "value", "kept"),
    [
        (SAFE_TO_EVICT, "false", True),
        (SAFE_TO_EVICT, "False", True),
        (SAFE_TO_EVICT, "true", False),
        ("karpenter.sh/do-not-evict", "true", True),
        (DO_NOT_DISRUPT, "true", True),
        (DO_NOT_DISRUPT, "false", False),
        (DO_NOT_DISRUPT, "2h", True),
        (DO_NOT_DISRUPT, "30m", False),
    ],
)
async def test_a_pod_marked_not_safe_to_evict_is_named_and_kept(
    run, stage, annotation, value, kept
):
    await stage.app("ci", ["w1"])
    path, started = f"{CORE}/pods/ci-0", datetime.now(UTC) - timedelta(hours=1)
    await stage.api.patch(path, {"metadata": {"annotations": {annotation: value}}})
    await stage.api.patch(f"{path}/status", {"status": {"startTime": f"{started:%FT%TZ}"}})

    async def is_evicted():
        with pytest.raises(PausedError):
            await drain(run, "w1")
        return "deletionTimestamp" in (await stage.api.get(path))["metadata"]

    run.stop_reason = "One round is enough."
    assert (("NotSafeToEvict", "ci", "warning") in await stage.verdicts("w1")) == kept
    assert await is_evicted() != kept
    run.waives = "NotSafeToEvict=drains/ci-0".__eq__
    assert await is_evicted()
