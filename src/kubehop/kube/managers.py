"""Recognize clusters that another tool manages, by the marks that it leaves on the Nodes."""

import re
from typing import NamedTuple

from kubehop.kube.client import Api
from kubehop.model.layout import ROLES
from kubehop.model.value import Document

_SAMPLE = 20
_CLUSTER_API = "cluster.x-k8s.io/machine"


class Manager(NamedTuple):
    name: str
    mark: str
    """A pattern for a version, an operating system, or a label's or annotation's key."""
    tool: str
    without_kubeadm: bool = False
    """Whether the mark proves that of a control-plane node. kubeadm can run EKS's builds."""


_MANAGERS = (
    Manager("k3s", r"\+k3s", "its installer or the system-upgrade-controller", True),
    Manager("RKE2", r"\+rke2", "its installer or the system-upgrade-controller", True),
    Manager("k0s", r"\+k0s", "k0sctl", True),
    Manager("Talos", r"^Talos\b", "`talosctl upgrade-k8s`", True),
    Manager("OpenShift", r"^(node|machineconfiguration)\.openshift\.io/", "`oc adm upgrade`", True),
    Manager("EKS", r"-eks-|^eks\.amazonaws\.com/", "eksctl or the AWS console"),
    Manager("GKE", r"-gke\.|^cloud\.google\.com/gke-", "gcloud"),
    Manager("AKS", r"^kubernetes\.azure\.com/", "`az aks upgrade`"),
    Manager("DigitalOcean Kubernetes", r"^doks\.digitalocean\.com/", "doctl"),
    Manager("RKE", r"^rke\.cattle\.io/", "rke or Rancher"),
    Manager("MicroK8s", r"^microk8s\.io/", "snap"),
    Manager("kOps", r"^kops\.k8s\.io/", "`kops upgrade cluster`"),
    Manager("Gardener", r"^worker\.gardener\.cloud/", "its Shoot"),
)


async def any_manager(api: Api) -> Manager | None:
    """Name the tool behind a cluster that is not kubeadm's. A hosted one may have no node."""
    version = str((await api.get("/version")).get("gitVersion"))
    marks = [version, *(mark for node in await _some_nodes(api) for mark in _marks(node))]
    return next((each for each in _MANAGERS if _shows(each, marks)), None)


async def successor(api: Api) -> Manager | None:
    """Find a tool that has taken over the control plane and left kubeadm's ConfigMap behind."""
    nodes = [_marks(node) for node in await _some_nodes(api, ROLES[0])]
    certain = (each for each in _MANAGERS if each.without_kubeadm and nodes)
    return next((each for each in certain if all(_shows(each, marks) for marks in nodes)), None)


async def owned_by_cluster_api(api: Api) -> bool:
    return any(_CLUSTER_API in _marks(node) for node in await _some_nodes(api, ROLES[0]))


async def _some_nodes(api: Api, label: str | None = None) -> list[Document]:
    page = await api.get("/api/v1/nodes", limit=_SAMPLE, labelSelector=label)
    return list(page.get("items") or ())


def _marks(node: Document) -> list[str]:
    metadata, info = node["metadata"], node.get("status", {}).get("nodeInfo", {})
    keys = [*metadata.get("labels", ()), *metadata.get("annotations", ())]
    return [info.get("kubeletVersion", ""), info.get("osImage", ""), *keys]


def _shows(manager: Manager, marks: list[str]) -> bool:
    return any(re.search(manager.mark, mark) for mark in marks)
