"""The drain checks, from the objects in a real API server to findings."""

import asyncio
from types import SimpleNamespace

import pytest

from kubehop import yamlio
from kubehop.errors import PausedError
from kubehop.kube.client import connect
from kubehop.lab.exercise import workload
from kubehop.lab.files import render
from kubehop.model.cluster.snapshot import CORDON_MARK
from kubehop.model.ledger import Ledger
from kubehop.model.version import Version
from kubehop.steps.workers.drain import drain
from tests.checks.staged_workloads import (  # noqa: F401
    CONTROL_PLANE,
    CORE,
    NAMESPACE,
    asking,
    disruption_controller,
    hop,
    stage,
)
from tests.plan.example import NEW
from tests.real_api import api, real_api  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

LATER = Version.parse("1.33.4")
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def on_nodes(key, operator, *values):
    requirement = {"key": key, "operator": operator, "values": values}
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}


@pytest.mark.parametrize(
    ("nodes", "placed"),
    [("cp1 w1 w2", "w1 w1 w1"), ("cp1 cp2 cp3 w1 w2", "w1 w2 w1"), ("cp1 cp2 cp3", "cp1 cp1 cp2")],
)
async def test_the_workload_of_the_lab_is_no_obstacle(stage, nodes, placed):
    values = {"replicas": workload.REPLICAS, "min_available": workload.MIN_AVAILABLE}
    text = render("workload.yaml", name="web", image="none", workers=nodes.count("w"), **values)
    deployment, budget = (yamlio.load(part, "workload")["spec"] for part in text.split("---\n"))
    await stage.nodes(*nodes.split())
    await stage.app("web", placed.split(), **deployment["template"]["spec"])
    await stage.budget("web", healthy=3, **budget)
    assert await stage.findings(hop(drains=nodes.split(), confirms=True)) == []


async def test_one_worker_is_enough_for_pods_that_tolerate_the_control_plane(stage):
    await stage.nodes("cp1", "w1")
    await stage.app("web", ["w1"] * 3, tolerations=[{"key": CONTROL_PLANE["key"]}])
    await stage.budget("web", healthy=3, minAvailable=2)
    assert await stage.verdicts("cp1", "w1") == set()


@pytest.mark.parametrize(
    "spec", [{"minAvailable": 2}, {"minAvailable": "51%"}, {"maxUnavailable": 0}]
)
async def test_a_budget_that_can_never_be_met_blocks_at_each_nodes_first_drain(stage, spec):
    await stage.nodes("w1", "w2", "w3")
    await stage.app("db", ["w1", "w2"])
    await stage.budget("db", healthy=2, **spec)
    assert not await stage.evicts("db-0")
    found = await stage.findings(hop(NEW, ["w1", "w3"]), hop(LATER, ["w1", "w2"]))
    assert {(f.check, f.severity) for f in found} == {("BudgetNeverMet", "blocker")}
    assert {f.hop: "of w1" in f.message for f in found} == {NEW: True, LATER: False}


@pytest.mark.parametrize(
    ("minutes", "reason", "severity"),
    [
        (0, "ContainerCreating", "warning"),
        (2, "CrashLoopBackOff", "warning"),
        (60, "PodInitializing", "warning"),
        (60, "CrashLoopBackOff", "blocker"),
    ],
)
async def test_a_short_budget_blocks_only_for_a_pod_that_keeps_failing(
    stage, minutes, reason, severity
):
    await stage.nodes("w1", "w2")
    await stage.app("web", ["w1", "w1", "w2"])
    await stage.unready("web-2", minutes, reason)
    await stage.budget("web", healthy=2, minAvailable=2)
    assert (await stage.evicts("web-0"), await stage.evicts("web-2")) == (False, True)
    assert await stage.verdicts("w1") == {("BudgetUnhealthy", "web", severity)}
    assert await stage.verdicts("w2") == set()


async def test_overlapping_budgets_block(stage):
    await stage.nodes("w1", "w2")
    await stage.app("web", ["w1", "w2"])
    await stage.budget("web", healthy=2, maxUnavailable=1)
    await stage.budget("", "all", healthy=2, minAvailable=1, selector={})
    assert not await stage.evicts("web-0")
    assert await stage.verdicts("w1") == {("BudgetOverlap", "web", "blocker")}


async def test_storage_budgets_that_are_shut_until_the_cordon_only_warn(stage):
    await stage.nodes("w1", "w2")
    await stage.app("longhorn", ["w1"], {"longhorn.io/component": "instance-manager"})
    await stage.budget("longhorn", healthy=1, minAvailable=1)
    await stage.app("osd", ["w1"])
    owner = {"apiVersion": "ceph.rook.io/v1", "kind": "CephCluster", "name": "ceph", "uid": "1"}
    await stage.budget("osd", metadata={"ownerReferences": [owner]}, healthy=1, maxUnavailable=0)
    assert await stage.verdicts("w1") == {
        ("BudgetManaged", name, "warning") for name in ("longhorn", "osd")
    }


async def test_what_a_drain_destroys_blocks_unless_it_stays_or_has_finished(stage):
    await stage.nodes("w1", "w2")
    scratch = [{"name": "data", "emptyDir": {}}]
    agent = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "1"}
    await stage.app("cache", ["w1"], volumes=scratch)
    await stage.pod("bare", "w1")
    await stage.pod("mirror", "w1", {"annotations": {"kubernetes.io/config.mirror": "1"}})
    await stage.pod("agent", "w1", {"ownerReferences": [agent | {"controller": True}]})
    await stage.pod("done", "w1", volumes=scratch)
    await stage.api.patch(f"{CORE}/pods/done/status", {"status": {"phase": "Succeeded"}})
    assert await stage.verdicts("w1") == {
        ("BarePod", "bare", "blocker"),
        ("EmptyDirData", "cache", "blocker"),
    }


@pytest.mark.parametrize(
    ("spec", "other", "why"),
    [
        ({"nodeSelector": {"cores": "8"}}, {}, "node selector"),
        ({"affinity": {"nodeAffinity": {REQUIRED: on_nodes("cores", "Gt", "4")}}}, {}, "affinity"),
        ({}, {"taints": [CONTROL_PLANE]}, "tainted"),
        ({}, {"unschedulable": True}, "cordoned"),
        ({"initContainers": [asking(cpu="1500m")[0] | {"name": "init"}]}, {"cpu": "1"}, "large"),
    ],
)
async def test_nowhere_to_go_warns_until_a_budget_makes_it_a_deadlock(stage, spec, other, why):
    await stage.node("w1", {"cores": "8"}, cpu="8")
    await stage.node("w2", {"cores": "4"}, **other)
    await stage.app("web", ["w1"] * 3, **spec)
    pending = {("NowhereToGo", "web", "warning")}
    assert await stage.verdicts("w1") == pending
    await stage.budget("web", healthy=3, minAvailable=2)
    assert await stage.verdicts("w1") == pending | {("BudgetDeadlock", "web", "blocker")}
    assert all(why in each.message for each in await stage.findings(hop(drains=["w1"])))


async def test_a_cordon_and_the_taints_of_an_interrupted_run_do_not_count(stage):
    await stage.nodes("w1")
    away = [{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]
    await stage.node("w2", unschedulable=True, taints=away)
    await stage.api.patch("/api/v1/nodes/w2", {"metadata": {"annotations": {CORDON_MARK: "1"}}})
    await stage.app("web", ["w1"] * 3)
    await stage.budget("web", healthy=3, minAvailable=2)
    assert await stage.verdicts("w2", "w1") == set()


async def test_a_lack_of_room_only_warns_as_earlier_drains_move_pods(stage):
    await stage.nodes("w1", "w2")
    await stage.app("web", ["w1"] * 3, containers=asking(memory="1Gi"))
    await stage.app("large", ["w2"], containers=asking(memory="2.5Gi"))
    await stage.budget("web", healthy=3, minAvailable=2)
    assert await stage.verdicts("w1") == {
        ("NowhereToGo", "web", "warning"),
        ("BudgetDeadlock", "web", "warning"),
    }
    found = await stage.findings(hop(drains=["w1"]))
    assert [pod for each in found for pod in each.objects] == ["drains/web-1", "drains/web-2"]


async def test_one_pinned_pod_on_each_node_fits_a_budget_of_one(stage):
    await stage.nodes("w1", "w2")
    apart = [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}}]
    await stage.app("web", ["w1", "w2"], affinity={"podAntiAffinity": {REQUIRED: apart}})
    await stage.budget("web", healthy=2, maxUnavailable=1)
    volume = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/data"},
        "claimRef": {"namespace": NAMESPACE, "name": "data"},
        "nodeAffinity": {"required": on_nodes(HOSTNAME, "In", "w1")},
    }
    await stage.make("/api/v1/persistentvolumes", "disk", status={"phase": "Bound"}, spec=volume)
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    await stage.app("db", ["w1"], volumes=[claim])
    assert await stage.verdicts("w1") == {
        ("NowhereToGo", "web", "warning"),
        ("LocalVolume", "db", "warning"),
    }


OTHER_NAMESPACES = {"matchLabels": {"guarded": "yes"}}


@pytest.mark.parametrize(
    ("placed", "fields", "budget", "expected"),
    [
        ("w1", {}, False, ("WebhookDeadlock", "blocker")),
        ("w1 w2", {}, False, ("WebhookDeadlock", "warning")),
        ("w1", {"namespaceSelector": OTHER_NAMESPACES}, False, ("WebhookOutage", "warning")),
        ("w1", {"failurePolicy": "Ignore"}, False, None),
        ("w1 w1", {}, True, None),
        ("w1 w3", {}, False, None),
    ],
)
async def test_a_webhook_that_must_admit_its_own_replacement(
    stage, placed, fields, budget, expected
):
    await stage.nodes("w1", "w2", "w3")
    await stage.app("policy", placed.split())
    if budget:
        await stage.budget("policy", healthy=2, minAvailable=1)
    service = {"selector": {"app": "policy"}, "ports": [{"port": 443}], "clusterIP": "None"}
    await stage.make(f"{CORE}/services", "policy", spec=service)
    # It is about a label that only this test uses, so that no other pod waits for it.
    rule = {
        "operations": ["CREATE"],
        "apiGroups": [""],
        "apiVersions": ["*"],
        "resources": ["pods"],
    }
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": NAMESPACE, "name": "policy"}},
        "rules": [rule],
        "objectSelector": {"matchLabels": {"app": "policy"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    await stage.make(configurations, "policy", webhooks=[hook | fields])
    found = [(check, severity) for check, _, severity in await stage.verdicts("w1", "w2")]
    assert found == ([expected] if expected else [])


async def test_no_node_for_the_test_job_blocks_where_kubeadm_minds(stage):
    async def verdicts(*versions):
        found = await stage.findings(*(hop(Version.parse(v), confirms=True) for v in versions))
        return [(f.check, f.severity, str(f.hop)) for f in found]

    await stage.node("cp1", taints=[CONTROL_PLANE], unschedulable=True)
    assert await verdicts("1.32.3") == [("CreateJob", "warning", "1.32.3")]
    await stage.node("w1", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert await verdicts("1.29.4") == [("CreateJob", "warning", "1.29.4")]
    assert await verdicts("1.29.4", "1.30.3") == [("CreateJob", "blocker", "1.30.3")]
    await stage.nodes("cp2")
    assert await verdicts("1.32.3") == []


async def test_each_list_that_cannot_be_read_is_a_finding(stage, real_api, tmp_path):
    kubeconfig = real_api.write_kubeconfig(tmp_path / "config", {"token": real_api.plain_token})
    async with connect(kubeconfig, None) as nobody:
        found = await stage.findings(hop(drains=["w1"]), api=nobody)
    assert all(f.check == "WorkloadsUnread" and "forbidden" in f.message for f in found)
    assert {f.subject: f.severity for f in found} == {
        "pods": "blocker",
        "nodes": "warning",
        "persistentvolumes": "warning",
        "poddisruptionbudgets": "warning",
        "admission webhooks": "warning",
    }


def run_on(api):
    return SimpleNamespace(
        access=SimpleNamespace(api=api, working=lambda *_: None),
        limits=SimpleNamespace(drain_timeout=60),
        waives=lambda _: False,
        ledger=Ledger(),
        booked_retries={},
        stop_reason="",
    )


async def test_a_drain_leaves_a_replacement_that_ignores_the_cordon(stage):
    await stage.node("w1", unschedulable=True)
    spec = {"tolerations": [{"operator": "Exists"}]}
    metadata = await stage.app("operator", ["w1"], **spec)
    draining = asyncio.create_task(drain(run_on(stage.api), "w1"))
    async with asyncio.timeout(60):
        while (
            "deletionTimestamp" not in (await stage.api.get(f"{CORE}/pods/operator-0"))["metadata"]
        ):
            await asyncio.sleep(0.02)
    await stage.pod("operator-1", "w1", metadata, **spec)
    await stage.api.delete(f"{CORE}/pods/operator-0", {"gracePeriodSeconds": 0})
    await draining
    assert "deletionTimestamp" not in (await stage.api.get(f"{CORE}/pods/operator-1"))["metadata"]


async def test_a_drain_stops_at_a_bare_pod_that_came_after_the_plan(stage):
    await stage.nodes("w1")
    await stage.pod("bare", "w1")
    with pytest.raises(PausedError, match="--waive BarePod"):
        await drain(run_on(stage.api), "w1")
