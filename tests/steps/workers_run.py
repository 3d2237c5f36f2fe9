"""A run that rolls three workers against a real API server."""

from dataclasses import replace as changed
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.engine.runner import run_steps
from kubehop.kube.nodes import list_nodes
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Roll, Workers
from kubehop.steps.context import Run
from tests.plan.example import cluster

NAMES = ("w1", "w2", "w3")
THEIRS = {"key": "theirs", "effect": "PreferNoSchedule"}
STEP = Workers(tuple(Roll(name, None, True, None, True) for name in NAMES))


@pytest.fixture
async def run(stage):
    ready = [{"type": "Ready", "status": "True"}]
    status = {"conditions": ready, "nodeInfo": {"kubeletVersion": "v1.31.4"}}
    for name in (*NAMES, "cp1", "cp2"):
        role = {"node-role.kubernetes.io/control-plane": ""} if name.startswith("cp") else {}
        await stage.node(name, role, taints=[THEIRS])
        await stage.api.patch(f"/api/v1/nodes/{name}/status", {"status": status})
    said = []

    def hear(subject, message):
        said.append(f"{subject}: {message}")

    access = SimpleNamespace(api=stage.api, pools=(), said=said, working=hear, done=hear, warn=hear)
    snapshot = replace(cluster("cp1"), nodes=tuple(await list_nodes(stage.api)))
    return Run(access, snapshot, Limits(), lambda _: False)


async def roll(run, **limits):
    run.limits = changed(run.limits, **limits)
    await run_steps(run, [STEP])


async def specs(run):
    return [(await run.access.api.get(f"/api/v1/nodes/{name}"))["spec"] for name in NAMES]
