"""Nodes and pods as objects in a real API server, under a real disruption controller."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.checks.workloads.drains import check_drains
from kubehop.kube.client import ApiError
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm, Kubeadm, Roll
from kubehop.observe.workloads import with_workloads
from tests.loopback import daemon
from tests.plan.example import NEW, cluster

CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
NAMESPACE = "drains"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
BUDGETS = f"/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets"
REPLICA_SETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/replicasets"


def hop(version=NEW, drains=(), confirms=False):
    confirm = Confirm(version, Kubeadm("cp1", version, (), {}, {}, (), ()), (), False)
    rolls = (Roll(node, None, True, None, True) for node in drains)
    return Hop(version, (*([confirm] if confirms else []), *rolls), ())


def asking(**requests):
    return [{"name": "main", "image": "none", "resources": {"requests": requests}}]


def controller(name, real_api, binaries, folder, *flags):
    """A real controller manager that runs only that controller."""
    log = folder / "log"
    command = [
        binaries("1.32.3") / "kube-controller-manager",
        f"--kubeconfig={real_api.kubeconfig}",
        *(f"--controllers={name}", "--leader-elect=false", "--secure-port=0", *flags),
    ]
    return daemon(command, log, lambda: f"Caches are synced for {name}" in log.read_text())


@pytest.fixture(scope="module")
def disruption_controller(real_api, binaries, tmp_path_factory):
    fast = ("--kube-api-qps=1000", "--kube-api-burst=1000")
    with controller("disruption", real_api, binaries, tmp_path_factory.mktemp("controller"), *fast):
        yield


@pytest.fixture
async def stage(api, disruption_controller):
    await api.ensure("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    staged = Stage(api)
    yield staged
    for path in staged.made:
        with suppress(ApiError):  # A volume's finalizer waits for a controller that does not run.
            await api.patch(path, {"metadata": {"finalizers": None}})
        await api.delete(path, {"gracePeriodSeconds": 0})


class Stage:
    def __init__(self, api):
        self.api, self.made, self.budgets = api, [], []

    async def make(self, path, name, metadata=None, status=None, **fields):
        made = await self.api.create(
            path, {"metadata": {"name": name, **(metadata or {})}, **fields}
        )
        self.made.append(f"{path}/{name}")
        if status:
            await self.api.patch(f"{path}/{name}/status", {"status": status})
        return made

    async def node(self, name, labels=None, cpu="2", **spec):
        labels = {"kubernetes.io/hostname": name, **(labels or {})}
        status = {"allocatable": {"cpu": cpu, "memory": "4Gi", "pods": "110"}}
        await self.make("/api/v1/nodes", name, {"labels": labels}, status, spec=spec)
        # Admission taints a new node as not ready.
        await self.api.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": spec.get("taints")}})

    async def nodes(self, *names):
        for name in names:
            await self.node(name, taints=[CONTROL_PLANE] if name.startswith("cp") else None)

    async def app(self, name, nodes, labels=None, **spec):
        """A ReplicaSet, with one Ready pod for each of the nodes."""
        labels, spec = {"app": name, **(labels or {})}, {"containers": asking(), **spec}
        wanted = {
            "replicas": len(nodes),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }
        uid = (await self.make(REPLICA_SETS, name, spec=wanted))["metadata"]["uid"]
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid}
        metadata = {"labels": labels, "ownerReferences": [owner | {"controller": True}]}
        for number, node in enumerate(nodes):
            await self.pod(f"{name}-{number}", node, metadata, **spec)
        return metadata

    async def pod(self, name, node, metadata=None, **spec):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        spec = {"nodeName": node, "containers": asking(), **spec}
        await self.make(f"{CORE}/pods", name, metadata, status, spec=spec)

    async def unready(self, pod, minutes, reason):
        since = (datetime.now(UTC) - timedelta(minutes=minutes)).strftime("%FT%TZ")
        status = {
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}],
            "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}],
        }
        await self.api.patch(f"{CORE}/pods/{pod}/status", {"status": status})

    async def budget(self, app, name=None, metadata=None, *, healthy, **spec):
        """Returns once the controller has counted that many healthy pods."""
        spec = {"selector": {"matchLabels": {"app": app}}, **spec}
        await self.make(BUDGETS, name or app, metadata, spec=spec)
        async with asyncio.timeout(60):
            while True:
                status = (await self.api.get(f"{BUDGETS}/{name or app}"))["status"]
                if status.get("observedGeneration") and status["currentHealthy"] == healthy:
                    return
                await asyncio.sleep(0.02)

    async def evicts(self, pod):
        """The API server's own answer."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        try:
            await self.api.create(f"{CORE}/pods/{pod}/eviction", eviction, dryRun="All")
        except ApiError as error:
            if error.status not in (429, 500):
                raise
            return False
        return True

    async def findings(self, *hops, api=None):
        snapshot = replace(cluster("cp1"), taken=datetime.now(UTC))
        access, plan = SimpleNamespace(api=api or self.api), SimpleNamespace(hops=hops)
        return list(check_drains(await with_workloads(access, snapshot, plan), hops))

    async def verdicts(self, *drains):
        found = await self.findings(hop(drains=drains))
        return {(f.check, f.subject.removeprefix(f"{NAMESPACE}/"), f.severity) for f in found}
