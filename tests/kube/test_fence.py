"""A real API server refuses the registration of a removed machine, and of no other."""

import asyncio

import pytest

from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.kube.fence import fence, lift_fence

pytestmark = pytest.mark.real

NODES = "/api/v1/nodes"


def node(name, machine):
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    return {"metadata": metadata, "status": {"nodeInfo": {"machineID": machine}}}


async def refusal(api, document):
    try:
        await api.create(NODES, document, dryRun="All")
    except RefusedError as error:
        return str(error)
    return ""


async def refusal_once(api, document, expected):
    """Admission takes a moment to learn of a change."""
    for _ in range(300):
        if bool(text := await refusal(api, document)) == expected:
            return text
        await asyncio.sleep(0.2)
    raise AssertionError(f"the API server still answers {text!r}")


async def test_a_policy_refuses_only_that_machine(api):
    removed = node("fenced", 'a"b\\')
    assert "validatingadmissionpolicy" in await fence(api, removed)
    assert "kubehop nodes join" in await refusal_once(api, removed, True)
    for other in (node("fenced", "new"), node("other", 'a"b\\'), {"metadata": {"name": "fenced"}}):
        assert await refusal(api, other) == ""
    await lift_fence(api, "fenced")
    await refusal_once(api, removed, False)


async def test_with_no_policies_a_webhook_refuses_the_name(api, monkeypatch):
    async def not_served(*_):
        return None

    removed = node("old", "1")
    monkeypatch.setattr(Api, "find", not_served)
    assert "validatingwebhookconfiguration" in await fence(api, removed)
    assert "kubehop-has-removed-this-node" in await refusal_once(api, removed, True)
    assert await refusal(api, node("other", "1")) == ""
    await lift_fence(api, "old")
    await refusal_once(api, removed, False)
