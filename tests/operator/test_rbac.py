"""The chart's rights, installed by real Helm and judged by a real API server."""

import asyncio
import subprocess

import pytest

from kubehop.kube.client import connect
from kubehop.kube.pod_transport.namespace import missing_rights, prepare_namespace
from kubehop.model import layout
from tests.memory import example
from tests.memory.api_server import PATH
from tests.memory.cluster import Cluster
from tests.memory.secured import build
from tests.operator.resources import declare, play
from tests.operator.tools import CHART, helm
from tests.real_api import api, real_api  # noqa: F401

pytestmark = pytest.mark.real

VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
NOT_IN_MEMORY = {
    ("GET", "/api/v1/namespaces/web"),
    ("GET", "/api/v1/namespaces/web/pods/a"),
    ("GET", "/api/v1/namespaces/web/services/webhook"),
    ("GET", "/api/v1/persistentvolumes/a"),
    ("GET", "/apis/cilium.io/v2/ciliumclusterwidenetworkpolicies"),
    ("GET", "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas"),
    ("POST", "/api/v1/namespaces/web/pods/a/eviction"),
    ("PUT", layout.api_path(layout.COREDNS)),
    ("POST", layout.api_path("job")),
    ("DELETE", layout.api_path("job/a")),
}


@pytest.fixture(scope="module")
def helm_upgrade(real_api, tmp_path_factory):  # noqa: F811
    env = {"KUBECONFIG": str(real_api.kubeconfig), "HOME": str(tmp_path_factory.mktemp("helm"))}
    command = (helm(), "upgrade", "--install", "kubehop", CHART, "--set=image=a")

    def upgrade():
        options = ("--namespace=kubehop", "--create-namespace")
        done = subprocess.run([*command, *options], env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    upgrade()
    return upgrade


@pytest.fixture
async def as_operator(api, real_api, helm_upgrade, tmp_path):  # noqa: F811
    issued = await api.create("/api/v1/namespaces/kubehop/serviceaccounts/kubehop/token", {})
    user = {"token": issued["status"]["token"]}
    async with connect(real_api.write_kubeconfig(tmp_path / "kubeconfig", user), None) as client:
        yield client


@pytest.fixture
def requests(monkeypatch, tmp_path):
    """All that an upgrade, a change of settings, a renewal and the rotations ask of the API."""
    asked, serve = set(), Cluster.serve

    def recording(cluster, method, path, *rest):
        asked.add((method, path))
        return serve(cluster, method, path, *rest)

    monkeypatch.setattr(Cluster, "serve", recording)
    cluster, settings = example.cluster("cp1", "w1"), {"scheduler.extraArgs.v": "2"}
    declare(cluster, version="1.32.3", settings=settings, renewCertificatesBeforeDays=300)
    declare(cluster, approve=play(cluster, tmp_path).plan.digest)
    assert play(cluster, tmp_path).phase == "Ready"
    cluster = build.cluster("cp1", "w1")
    rotate = {"encryptionKey": "a", "serviceAccountKey": "a", "ca": "a", "noPause": True}
    settings = {"controlPlaneEndpoint": build.NEW_NAME}
    cluster.secured.login = ""  # A pod logs in with a token.
    declare(cluster, rotate=rotate, settings=settings, approval="automatic")
    assert play(cluster, tmp_path).phase == "Ready"
    return asked


async def is_allowed(client, method, path):
    if match := PATH.fullmatch(path):
        about = match.groupdict("")
        about["verb"] = VERBS.get(method, "get" if match["name"] else "list")
        about["group"] = path.split("/")[2] if path.startswith("/apis/") else ""
        about["subresource"] = about["subresource"].partition("/")[0]
        spec = {"resourceAttributes": about}
    else:
        spec = {"nonResourceAttributes": {"verb": "get", "path": path}}
    reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return (await client.create(reviews, {"spec": spec}))["status"]["allowed"]


async def test_every_request_of_a_run_is_allowed(as_operator, requests):
    assert [
        each for each in requests | NOT_IN_MEMORY if not await is_allowed(as_operator, *each)
    ] == []
    assert not await is_allowed(as_operator, "POST", "/api/v1/namespaces/default/pods")
    assert await missing_rights(as_operator) == []
    await prepare_namespace(as_operator)


async def test_it_can_give_coredns_a_rule_that_it_lacks_itself(api, as_operator):  # noqa: F811
    role = await api.create(
        layout.api_path("clusterrole"), {"metadata": {"name": "system:coredns"}}
    )
    role["rules"] = [{"apiGroups": [""], "resources": ["endpoints"], "verbs": ["watch"]}]
    await as_operator.replace(layout.api_path(layout.COREDNS_ROLE), role)


async def test_it_can_bind_the_admins_only_while_that_binding_is_missing(as_operator, helm_upgrade):
    bindings = layout.api_path("clusterrolebinding")
    binding = {
        "metadata": {"name": "kubeadm:cluster-admins"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
    }
    await as_operator.create(bindings, binding)
    helm_upgrade()
    async with asyncio.timeout(30):
        while await is_allowed(as_operator, "POST", bindings):
            await asyncio.sleep(0.1)
