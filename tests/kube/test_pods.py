"""What is read from a pod: its workload, and whether its emptyDir data matters."""

import msgspec
import pytest

from kubehop.kube.workloads.pod_fields import SAFE_TO_EVICT
from kubehop.kube.workloads.pods import Pod

SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def pod(volumes=(), **metadata):
    metadata |= {"name": "one", "namespace": "shop", "uid": "1"}
    return msgspec.convert({"metadata": metadata, "spec": {"volumes": volumes}}, Pod)


@pytest.mark.parametrize(
    ("kind", "owner", "labels", "workload"),
    [
        ("ReplicaSet", "web-7d9f8c6b54", {"pod-template-hash": "7d9f8c6b54"}, "web"),
        ("ReplicaSet", "web-7d9f8c6b54", {"rollouts-pod-template-hash": "7d9f8c6b54"}, "web"),
        ("ReplicaSet", "web-blue", {}, "web-blue"),
        ("StatefulSet", "db", {}, "db"),
        ("Job", "report-29979360", {}, "report"),
        ("Job", "report-20261231", {}, "report-20261231"),
        ("VirtualMachineInstance", "vm-29979360", {}, "vm-29979360"),
    ],
)
def test_the_workload(kind, owner, labels, workload):
    reference = {"apiVersion": "batch/v1", "kind": kind, "name": owner, "controller": True}
    assert pod(ownerReferences=[reference], labels=labels).workload == f"shop/{workload}"


def test_a_bare_pod_is_its_own_workload():
    assert pod().workload == "shop/one"


@pytest.mark.parametrize(
    ("media", "annotations", "matters"),
    [
        ({"a": ""}, {}, True),
        ({"a": "Memory", "b": "HugePages-2Mi"}, {}, False),
        ({"a": "Memory", "b": ""}, {}, True),
        ({"a": ""}, {SAFE_TO_EVICT: "true"}, False),
        ({"a": ""}, {SAFE_TO_EVICT: "false"}, True),
        ({"a": "", "b": ""}, {SAFE_VOLUMES: "a,b"}, False),
        ({"a": "", "b": ""}, {SAFE_VOLUMES: "a"}, True),
    ],
)
def test_empty_dir_data(media, annotations, matters):
    volumes = [{"name": n, "emptyDir": {"medium": m} if m else {}} for n, m in media.items()]
    assert pod(volumes, annotations=annotations).has_local_data == matters
