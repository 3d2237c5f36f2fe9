"""The CRD and the chart, against a real API server and real Helm."""

import json
import subprocess

import pytest

from kubehop import yamlio
from kubehop.kube.client import ApiError
from kubehop.operator.crd import definition
from kubehop.operator.resource import COLLECTION, PATH
from kubehop.operator.spec import Spec, read_spec
from tests.operator.tools import CHART, DEPLOY, helm, install_crd, resource
from tests.real_api import api, real_api  # noqa: F401

WHOLE = {
    "version": "1.33",
    "via": ["1.32.3"],
    "workers": "minimal",
    "pools": [{"name": "gpu", "selector": "gpu", "policy": "external", "maxUnavailable": 2}],
    "settings": {"kubelet.maxPods": 200, "apiServer.certSANs": ["api.example.com"]},
    "unset": ["scheduler.extraArgs.v"],
    "skips": ["addon/coredns"],
    "approval": "automatic",
    "approve": "p1",
    "paused": True,
    "windows": ["Sat 22:00-04:00 UTC"],
    "limits": {"maxUnavailable": "10%", "drainTimeout": "1h30m", "maxFailures": 2},
    "waivers": ["BarePod"],
    "dropEdits": ["6e0870b5"],
    "renewCertificatesBeforeDays": 30,
    "rotate": {"encryptionKey": "2027-01", "ca": "audit", "authorities": ["etcd"], "sameKey": True},
    "hosts": {"runtime": "2.1.4", "reboot": "2027-01", "onlyIfNeeded": True},
}


def test_the_charts_crd_is_the_generated_one():
    assert (CHART / "crds/kubeadmcluster.yaml").read_text() == yamlio.dump(definition())


@pytest.mark.real
async def test_the_api_server_keeps_a_whole_spec_and_refuses_a_wrong_one(api):  # noqa: F811
    await install_crd(api)
    for wrong in (
        resource({}, "another"),
        resource({"version": 1.3}),
        resource({"approval": "never"}),
        resource({"limits": {"maxUnavailable": "many"}}),
    ):
        with pytest.raises(ApiError, match="422"):
            await api.create(COLLECTION, wrong)

    with_command = {"pools": [WHOLE["pools"][0] | {"replace": "id"}], "binaries": "http://a"}
    await api.create(COLLECTION, resource(WHOLE | with_command))
    stored = await api.get(PATH)
    assert (stored["spec"], stored["status"]) == (WHOLE, {"observedGeneration": -1})
    assert read_spec(stored).model_fields_set == set(Spec.model_fields)


@pytest.mark.real
def test_the_chart_needs_its_namespace_and_an_image():
    def rendered(*options):
        command = [helm(), "template", "kubehop", CHART, *options]
        return subprocess.run(command, capture_output=True, text=True)

    assert "--namespace kubehop" in rendered("--set=image=a").stderr
    assert "Set image" in rendered("--namespace=kubehop").stderr
    values = "--set=image=a,backupClaim=b,monitoring.enabled=true"
    objects = yamlio.load_all(rendered("--namespace=kubehop", values).stdout, "chart")
    by_kind = {each["kind"]: each for each in objects}
    pod = by_kind["Deployment"]["spec"]["template"]["spec"]
    assert "--backup-dir=/backups/kubehop" in pod["containers"][0]["args"]
    assert by_kind["PrometheusRule"]["spec"]["groups"][0]["rules"][0]["alert"] == "KubehopStalled"


@pytest.mark.e2e
@pytest.mark.parametrize(
    ("status", "health"),
    [
        ("nil", "Progressing"),
        ('{observedGeneration = 1, phase = "Ready"}', "Progressing"),
        ('{observedGeneration = 2, phase = "Ready"}', "Healthy"),
        ('{observedGeneration = 2, phase = "Running", awaiting = {}}', "Progressing"),
        ('{observedGeneration = 2, phase = "Failed", awaiting = {}}', "Degraded"),
        ('{observedGeneration = 2, phase = "AwaitingApproval"}', "Suspended"),
        ('{observedGeneration = 2, phase = "Waiting", awaiting = {["until"] = ""}}', "Suspended"),
    ],
)
def test_argo_cds_health_check(status, health):
    check = json.dumps(str(DEPLOY / "argocd-health.lua"))
    program = f"obj = {{metadata = {{generation = 2}}, status = {status}}}"
    program += f"; io.write(dofile({check}).status)"
    assert subprocess.check_output(["lua5.1", "-e", program], text=True) == health
