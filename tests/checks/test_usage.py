"""What relies on a removed API, label or taint, as read from a real API server."""

import base64
import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.checks.workloads.usage import check_usage
from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import connect
from kubehop.kube.workloads import helm
from kubehop.model.cluster.usage import Requested, Usage
from kubehop.model.layout import ROLES
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm
from kubehop.model.value import from_json, to_json
from kubehop.model.version import Version
from kubehop.observe.usage import Search, read_requested, read_usage
from kubehop.releases.catalog import release
from tests.checks.this_machine import ThisMachine
from tests.plan.example import NEW, cluster, node_of, planned, steps, with_node
from tests.real_api import api, real_api  # noqa: F401

CONTROL_PLANE, MASTER = ROLES
FLOW = "flowcontrol.apiserver.k8s.io"
METRICS = Path(__file__).parents[1] / "recorded/metrics-1.31.4.txt"
SMALL = cluster("cp1", "w1")
PLAN = planned(SMALL)
CHART = f"""---
# Source: chart/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata: {{name: login}}
stringData: {{password: hunter2, note: {FLOW}/v1beta3}}
---
apiVersion: "{FLOW}/v1beta3"
kind: FlowSchema
metadata: {{name: slow}}
"""


def packed(manifest):
    return base64.b64encode(gzip.compress(json.dumps({"manifest": manifest}).encode(), 1)).decode()


@pytest.fixture
async def create(api):  # noqa: F811
    """The server is shared, so what is made is deleted again."""
    made = []

    async def create(path, name, metadata=None, **body):
        await api.create(path, {"metadata": {"name": name, **(metadata or {})}, **body})
        made.append(f"{path}/{name}")

    yield create
    for path in reversed(made):
        await api.delete(path)


async def store(create, kind, name, number, status, content):
    labels = {"owner": "helm", "name": name, "version": str(number), "status": status}
    data = {"stringData" if kind == "secrets" else "data": {"release": content}}
    path = f"/api/v1/namespaces/default/{kind}"
    await create(path, f"sh.helm.release.v1.{name}.v{number}", {"labels": labels}, **data)


def summary(findings):
    return {finding.subject: (finding.check, finding.severity) for finding in findings}


@pytest.mark.real
async def test_releases_and_applied_objects_with_a_removed_api(api, create):  # noqa: F811
    await store(create, "secrets", "stuck", 1, "deployed", packed(CHART))
    await store(create, "secrets", "stuck", 2, "failed", packed(""))
    await store(create, "secrets", "mended", 9, "deployed", packed(CHART))
    await store(create, "secrets", "mended", 10, "deployed", packed(CHART.replace("beta3", "")))
    for name, statuses in {
        "failed": ("superseded", "failed"),
        "superseded": ("superseded", "pending-upgrade"),
        "removed": ("superseded", "uninstalled"),
    }.items():
        for number, status in enumerate(statuses, 1):
            await store(create, "secrets", name, number, status, packed(CHART))
    await store(create, "secrets", "retried", 1, "failed", packed(CHART))
    await store(create, "secrets", "retried", 2, "failed", packed(""))
    await store(create, "secrets", "mended", 11, "failed", packed(CHART))
    await store(create, "secrets", "broken", 1, "deployed", "bm90IGpzb24=")
    await store(create, "configmaps", "sloppy", 1, "deployed", packed(CHART + "spec: 1\nspec: 2"))
    for name, applied in (("old", f'{{"apiVersion": "{FLOW}/v1beta3"}}'), ("odd", "[")):
        await create(
            f"/apis/{FLOW}/v1/flowschemas",
            name,
            {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}},
            spec={"priorityLevelConfiguration": {"name": "catch-all"}},
        )
    usage = await Search(api).through_api(release(NEW).removed.apis, {}, {})
    assert b"hunter2" not in to_json(usage)
    assert from_json(to_json(usage), Usage) == usage
    plan = planned(replace(SMALL, usage=usage))
    assert summary(f for f in plan.findings if f not in PLAN.findings) == {
        "Helm release default/stuck": ("RemovedApiInRelease", "blocker"),
        "Helm release default/failed": ("RemovedApiInRelease", "blocker"),
        "Helm release default/superseded": ("RemovedApiInRelease", "blocker"),
        "Helm release default/sloppy": ("RemovedApiInRelease", "blocker"),
        "Helm release default/broken": ("UsageUnread", "warning"),
        "FlowSchema old": ("RemovedApiApplied", "warning"),
    }


def test_a_release_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(helm, "MAX_RELEASE", 2**20)
    metadata = {"name": "big", "namespace": "default", "labels": {}}
    stored = {"metadata": metadata, "data": {"release": packed(" " * 2**21)}}
    with pytest.raises(RefusedError, match="over 1 MiB"):
        helm.objects_of(from_json(json.dumps(stored), helm.Revision), "configmaps", ())


async def define(api, create, group, kind, **version):  # noqa: F811
    """The path of a new custom resource, once it is served."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema, **version}],
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    await create(definitions, f"{plural}.{group}", spec=spec)
    for _ in range(1000):
        if await api.find(path := f"/apis/{group}/v1/{plural}"):
            return path
    raise AssertionError(f"{kind} is not served")


@pytest.mark.real
async def test_the_metric_is_sifted_on_the_node(api, real_api, binaries):  # noqa: F811
    await api.get("/api/v1/componentstatuses")  # Deprecated, with no end in sight.
    node, access = ThisMachine(binaries("1.32.3")), [f"--kubeconfig={real_api.kubeconfig}"]
    assert await read_requested(node, access) == []
    with pytest.raises(RefusedError, match="Forbidden"):
        await read_requested(node, [*access, "--as=nobody"])


async def test_a_requested_api_only_warns(tmp_path):
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\ncat {METRICS}\n")
    (tmp_path / "kubectl").chmod(0o755)
    requested = await read_requested(ThisMachine(tmp_path), [])
    assert requested == [Requested("cp1", f"{FLOW}/v1beta3", "flowschemas", NEW.series)]
    [found] = check_usage(replace(SMALL, usage=Usage(tuple(requested))), PLAN.hops)
    assert (found.check, found.severity, found.hop) == ("RemovedApiRequested", "warning", NEW)
    assert "resets on restart" in found.message


@pytest.mark.real
async def test_what_relies_on_the_master_label_or_taint(api, create):  # noqa: F811
    labels = {MASTER: "", CONTROL_PLANE: ""}
    taints = [{"key": MASTER, "effect": "NoSchedule"}]
    await create("/api/v1/nodes", "cp1", {"labels": labels}, spec={"taints": taints})
    peers = await define(api, create, "crd.projectcalico.org", "BGPPeer")
    for name, selector in {
        "reflectors": f"has({MASTER})",
        "both": f"has({MASTER}) || has({CONTROL_PLANE})",
        "racks": "rack == 'a'",
    }.items():
        kind = {"apiVersion": "crd.projectcalico.org/v1", "kind": "BGPPeer"}
        await create(peers, name, **kind, spec={"peerSelector": selector})

    def affinity(operator, *keys):
        terms = [{"matchExpressions": [{"key": key, "operator": operator}]} for key in keys]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        return {"affinity": {"nodeAffinity": required}}

    old, new = ({"key": key, "operator": "Exists"} for key in (MASTER, CONTROL_PLANE))
    for name, placed in {
        "pinned": {"nodeSelector": {MASTER: ""}, "tolerations": [{"operator": "Exists"}]},
        "either": affinity("Exists", MASTER, CONTROL_PLANE) | {"tolerations": [old, new]},
        "away": affinity("DoesNotExist", MASTER),
        "locked-out": {"nodeSelector": {CONTROL_PLANE: ""}, "tolerations": [old]},
        "everywhere": {"tolerations": [old]},
    }.items():
        pod = {"containers": [{"name": "main", "image": "main"}], **placed}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        await create("/apis/apps/v1/namespaces/default/daemonsets", name, spec=spec)

    version = Version(1, 24, 3)
    removed = release(version).removed
    usage = await Search(api).through_api((), removed.labels, removed.taints)
    hops = [Hop(version, tuple(steps(PLAN, Confirm)), ())]
    before = with_node(SMALL, "cp1", labels=node_of(SMALL, "cp1").labels | labels)
    assert summary(check_usage(replace(before, usage=usage), hops)) == {
        "Calico BGPPeer reflectors": ("RemovedLabel", "blocker"),
        "Calico BGPPeer both": ("RemovedLabel", "warning"),
        "DaemonSet default/pinned": ("RemovedLabel", "blocker"),
        "DaemonSet default/away": ("RemovedLabel", "warning"),
        "DaemonSet default/locked-out": ("ReplacedTaint", "blocker"),
        "DaemonSet default/everywhere": ("ReplacedTaint", "warning"),
    }

    # Once kubeadm has done it, a run that resumes is not held up.
    both = [*taints, {"key": CONTROL_PLANE, "effect": "NoSchedule"}]
    await api.patch("/api/v1/nodes/cp1", {"spec": {"taints": both}})
    usage = await Search(api).through_api((), removed.labels, removed.taints)
    assert list(check_usage(replace(SMALL, usage=usage), hops)) == []


@pytest.mark.real
async def test_what_may_not_be_read_warns(real_api, tmp_path):  # noqa: F811
    config = real_api.write_kubeconfig(tmp_path / "config", {"token": real_api.plain_token})

    async def run(*_, **__):
        raise UnreachableError("cp1 does not answer.")

    async with connect(config, None) as nobody:
        access = SimpleNamespace(api=nobody, host=lambda _: SimpleNamespace(run=run))
        usage = await read_usage(access, SMALL, PLAN)
    assert usage.unread["the metrics of the API server on cp1"] == "cp1 does not answer."
    found = summary(check_usage(replace(SMALL, usage=usage), PLAN.hops))
    assert found["Helm's secrets"] == found["each FlowSchema"] == ("UsageUnread", "warning")


async def test_nothing_is_read_where_nothing_is_removed():
    [hop] = PLAN.hops
    patch_only = replace(PLAN, hops=(replace(hop, version=Version(1, 31, 9)),))
    assert await read_usage(SimpleNamespace(), SMALL, patch_only) is None
