"""Fill an API server's etcd with nodes, pods and budgets.

One object of each kind goes through the API server. The rest are copies of the bytes that it
stored, with other digits of the same length in their names, so they are valid protobuf.
"""

import base64
import hashlib
import uuid
from collections.abc import Iterable, Mapping
from itertools import islice

import httpx

from kubehop.model import layout
from tests.plan.example import cluster

PODS_A_NODE = 30
REPLICAS = 10
NODE, APP, POD = "node-nnnnn", "app-aaaaa", "pod-pppppp"
_PUTS = 100  # etcd takes 128 in a transaction.
_PODS, _BUDGETS = "/api/v1/namespaces/default/pods", "/apis/policy/v1/namespaces/default"
_THEN = "2025-01-01T00:00:00Z"


def fill(api: httpx.Client, etcd: httpx.Client, nodes: int) -> None:
    """Three control-plane nodes, and `nodes` workers with their pods."""
    for key in (layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG):
        stored = {"metadata": {"name": key.partition("/")[2]}, "data": cluster().data(key)}
        api.post(layout.api_path("configmap"), json=stored).raise_for_status()
    for name in ("cp1", "cp2", "cp3"):
        api.post("/api/v1/nodes", json=_node(name, {layout.ROLES[0]: ""})).raise_for_status()

    pods = nodes * PODS_A_NODE
    workers = ({NODE: f"node-{n:05}"} for n in range(nodes))
    budgets = ({APP: f"app-{n:05}"} for n in range(pods // REPLICAS))
    replicas = (
        {NODE: f"node-{n % nodes:05}", APP: f"app-{n // REPLICAS:05}", POD: f"pod-{n:06}"}
        for n in range(pods)
    )
    for path, folder, model, copies in (
        ("/api/v1/nodes", "minions", _node(NODE, {}), workers),
        (f"{_BUDGETS}/poddisruptionbudgets", "poddisruptionbudgets/default", _budget(), budgets),
        (_PODS, "pods/default", _pod(), replicas),
    ):
        name = model["metadata"]["name"]
        made = api.post(path, json=model).raise_for_status().json()
        api.put(f"{path}/{name}/status", json=made | {"status": model["status"]}).raise_for_status()
        if name == NODE:  # Admission taints a new Node, and no controller is there to undo it.
            merge = {"Content-Type": "application/merge-patch+json"}
            api.patch(
                f"{path}/{name}", json={"spec": {"taints": None}}, headers=merge
            ).raise_for_status()
        revision = _multiply(etcd, f"/registry/{folder}/{name}", made["metadata"]["uid"], copies)
        _await_cache(api, path, revision)


def _multiply(etcd: httpx.Client, key: str, uid: str, copies: Iterable[Mapping[str, str]]) -> str:
    """Replace the object by its copies. Returns etcd's revision."""

    def call(verb: str, **body: object) -> dict:
        return etcd.post(f"/v3/kv/{verb}", json=body).raise_for_status().json()

    def put(names: Mapping[str, str]) -> dict:
        parts = [key.encode(), stored.replace(uid.encode(), str(uuid.uuid4()).encode())]
        for old, new in names.items():
            parts = [part.replace(old.encode(), new.encode()) for part in parts]
        return {"request_put": {"key": _text(parts[0]), "value": _text(parts[1])}}

    stored = base64.b64decode(call("range", key=_text(key.encode()))["kvs"][0]["value"])
    puts = map(put, copies)
    while some := list(islice(puts, _PUTS)):
        call("txn", success=some)
    return call("deleterange", key=_text(key.encode()))["header"]["revision"]


def _await_cache(api: httpx.Client, path: str, revision: str) -> None:
    """So that the first command to be timed does not share the server with its catching up."""
    query = {"resourceVersion": revision, "fieldSelector": "metadata.name=none"}
    for _ in range(200):  # The server waits some seconds before it says no.
        if (answer := api.get(path, params=query)).is_success:
            return
    answer.raise_for_status()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _digest(seed: object) -> str:
    return hashlib.sha256(str(seed).encode()).hexdigest()


def _node(name: str, labels: Mapping[str, str]) -> dict:
    room = {"cpu": "32", "memory": "128Gi", "pods": "110", "ephemeral-storage": "500Gi"}
    pressures = ("MemoryPressure", "DiskPressure", "PIDPressure")
    states = {"Ready": "True"} | dict.fromkeys(pressures, "False")
    usual = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    images = [f"registry.example/team/image-{number}" for number in range(30)]
    return {
        "metadata": {"name": name, "labels": usual | labels},
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "conditions": [
                {"type": kind, "status": state, "lastTransitionTime": _THEN}
                for kind, state in states.items()
            ],
            "nodeInfo": {
                "architecture": "amd64",
                "kubeletVersion": "v1.31.4",
                "containerRuntimeVersion": "containerd://1.7.24",
                "kernelVersion": "6.12.0",
            },
            "images": [
                {"names": [f"{image}:v1", f"{image}@sha256:{_digest(image)}"], "sizeBytes": 10**8}
                for image in images
            ],
        },
    }


def _budget() -> dict:
    return {
        "metadata": {"name": APP},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": APP}}},
        "status": {
            "observedGeneration": 1,
            "disruptionsAllowed": 1,
            "currentHealthy": REPLICAS,
            "desiredHealthy": REPLICAS - 1,
            "expectedPods": REPLICAS,
        },
    }


def _pod() -> dict:
    names = ("server", "proxy")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": APP, "uid": APP}
    conditions = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "metadata": {
            "name": f"{APP}-{POD}",
            "labels": {"app": APP, "pod-template-hash": "7d9f8b6c5d", "tier": "backend"},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": _digest(APP)},
            "ownerReferences": [owner | {"controller": True}],
        },
        "spec": {
            "nodeName": NODE,
            "containers": list(map(_container, names)),
            "volumes": [{"name": "config", "configMap": {"name": APP}}],
        },
        "status": {
            "phase": "Running",
            "startTime": _THEN,
            "conditions": [
                {"type": kind, "status": "True", "lastTransitionTime": _THEN} for kind in conditions
            ],
            "containerStatuses": [
                {
                    "name": name,
                    "ready": True,
                    "image": f"registry.example/team/{name}:v1",
                    "imageID": f"registry.example/team/{name}@sha256:{_digest(name)}",
                    "containerID": f"containerd://{_digest([name])}",
                    "state": {"running": {"startedAt": _THEN}},
                }
                for name in names
            ],
        },
    }


def _container(name: str) -> dict:
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    return {
        "name": name,
        "image": f"registry.example/team/{name}:v1",
        "env": [{"name": f"SETTING_{n}", "value": _digest(n)[:24]} for n in range(8)],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    }
