"""Helm, the chart, and the operator's resource on a lab."""

import json
from pathlib import Path

from kubehop.lab.build import conda
from kubehop.lab.shell import wait_for
from kubehop.operator.crd import definition

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "chart"
CLUSTER = "kubeadmcluster/cluster"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def helm():
    return conda.program("kubernetes-helm", "4.2.0") / "helm"


async def install_crd(api):
    await api.create(DEFINITIONS, definition())
    async for event in api.watch(DEFINITIONS):
        conditions = event["object"]["status"]["conditions"] or ()
        if any((c["type"], c["status"]) == ("Established", "True") for c in conditions):
            return


def resource(spec, name="cluster"):
    kind = {"apiVersion": "kubehop.io/v1alpha1", "kind": "KubeadmCluster"}
    return kind | {"metadata": {"name": name}, "spec": spec}


def declare(lab, **spec):
    lab.kubectl("apply", "--filename=-", stdin=json.dumps(resource(spec)))


def status(lab):
    """The status for the present spec. It is empty before that, and while the API is away."""
    done = lab.run("kubectl", "get", CLUSTER, "--request-timeout=5s", "-o", "json")
    stored = json.loads(done.stdout or "null")
    is_current = (
        stored and stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
    )
    return stored["status"] if is_current else {}


def await_phase(lab, phase, seconds=240):
    def pending():
        now = status(lab)
        assert now.get("phase") != "Failed", now["awaiting"]["what"]
        return None if now.get("phase") == phase else f"{phase}, and not {now.get('awaiting')}"

    wait_for(pending, seconds=seconds, pause=2)
    return status(lab)
