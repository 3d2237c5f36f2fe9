"""What a real API server refuses the pod transport, and the fix that kubehop names."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.kube.client import ApiError, connect
from kubehop.kube.exec import executing
from kubehop.kube.pod_transport.namespace import PODS, prepare_namespace, refusal
from kubehop.kube.pod_transport.transport import PodTransport
from tests.kube.scripted_api import scripted, status  # noqa: F401
from tests.kube.stand_in_kubelet import stand_in_kubelet
from tests.loopback import free_ports

pytestmark = pytest.mark.real
NAMESPACE = "/api/v1/namespaces/kubehop"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
ONLY_OURS = {"matchLabels": {"kubernetes.io/metadata.name": "kubehop"}}


@pytest.fixture(autouse=True)
async def kubelet(api, tmp_path):
    await prepare_namespace(api)
    async with stand_in_kubelet(api, "refusing", tmp_path) as running:
        yield running
        assert await running.pods() == []


async def failure(api):
    try:
        async with PodTransport(api) as transport:
            await transport.host("refusing", None).run("true")
    except RefusedError as error:
        return error
    return None


async def next_failure(api):
    """Admission learns of a change a moment later."""
    async with asyncio.timeout(120):
        while not (error := await failure(api)):
            pass
    return error


@asynccontextmanager
async def in_force(api, objects):
    for path, body in objects.items():
        await api.create(path, {"metadata": {"name": "test"}, **body})
    try:
        yield
    finally:
        for path in objects:
            await api.delete(f"{path}/test")
        async with asyncio.timeout(120):
            while await failure(api):
                pass


def rules(operation, resource):
    core = {"apiGroups": [""], "apiVersions": ["v1"]}
    return [core | {"operations": [operation], "resources": [resource]}]


async def test_rights_that_are_missing_are_listed(real_api, tmp_path):
    path = real_api.write_kubeconfig(tmp_path / "plain", {"token": real_api.plain_token})
    async with connect(path, None) as plain:
        assert "create pods/exec, get pods/exec. Grant them" in str(await failure(plain))


async def test_pod_security_names_the_label(api):
    async def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        await api.patch(NAMESPACE, {"metadata": {"labels": labels}})

    async with in_force(api, {}):
        await enforce("baseline")
        said = str(await next_failure(api))
        await enforce("privileged")
    assert "Run `kubectl label --overwrite namespace kubehop" in said


async def test_a_quota_is_named(api):
    none = {"hard": {"pods": "0"}}
    async with in_force(api, {f"{NAMESPACE}/resourcequotas": {"spec": none}}):
        used = {"status": none | {"used": {"pods": "0"}}}
        await api.patch(f"{NAMESPACE}/resourcequotas/test/status", used)
        assert "Remove the ResourceQuota" in str(await next_failure(api))


@pytest.mark.parametrize("target", [("CREATE", "pods"), ("CONNECT", "pods/exec")])
async def test_a_policy_is_named_whatever_words_it_uses(api, target):
    policy = {
        "matchConstraints": {"resourceRules": rules(*target), "namespaceSelector": ONLY_OURS},
        "validations": [{"expression": "false", "message": "no quota, no service account"}],
    }
    binding = {"policyName": "test", "validationActions": ["Deny"]}
    objects = {
        f"{ADMISSION}/validatingadmissionpolicies": {"spec": policy},
        f"{ADMISSION}/validatingadmissionpolicybindings": {"spec": binding},
    }
    async with in_force(api, objects):
        error = await next_failure(api)
    assert not isinstance(error, UnreachableError)
    assert "Exempt the namespace kubehop from that policy" in str(error)


async def test_a_webhook_that_is_away_is_no_final_refusal(api):
    """A drain may be moving it."""
    webhook = {
        "name": "away.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_ports(1)[0]}"},
        "rules": rules("CREATE", "pods"),
        "namespaceSelector": ONLY_OURS,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    objects = {f"{ADMISSION}/validatingwebhookconfigurations": {"webhooks": [webhook]}}
    async with in_force(api, objects):
        error = await next_failure(api)
    assert isinstance(error, UnreachableError)
    assert "away.example.com" in str(error)
    assert "exempt the namespace kubehop" in str(error)


async def test_the_namespace_needs_no_controller_for_its_account(api):
    assert await api.find(f"{NAMESPACE}/serviceaccounts/default")


def test_a_server_that_allows_no_privileged_pod_names_its_flag():
    said = "spec.containers[0].securityContext.privileged: Forbidden: disallowed by cluster policy"
    assert "--allow-privileged=true" in str(refusal("w1", ApiError(said, 422)))


async def test_a_proxy_that_drops_the_upgrade_is_named(scripted):  # noqa: F811
    behind_proxy = await scripted(status(400, "Upgrade request required"))
    with pytest.raises(RefusedError, match="does not pass WebSockets on"):
        async with executing(behind_proxy, f"{PODS}/any", ["true"]):
            pass
