"""The versions that a cluster runs, and the way from them to a target."""

from typing import Literal

from kubehop.model.value import Value
from kubehop.model.version import Version

WorkerPolicy = Literal["all", "minimal", "hold"]
"""Workers end on the target, roll only where skew demands it, or never roll."""


class NodeVersions(Value, frozen=True):
    name: str
    control_plane: bool
    kubelet: Version
    apiserver: Version | None = None
    controller_manager: Version | None = None
    scheduler: Version | None = None


class Versions(Value, frozen=True):
    nodes: tuple[NodeVersions, ...]
    kube_proxy: Version | None
    """None when kube-proxy is absent or someone else's."""
    stored: Version | None
    """`kubernetesVersion` in the kubeadm-config ConfigMap."""

    @property
    def control_planes(self) -> list[NodeVersions]:
        return [node for node in self.nodes if node.control_plane]

    @property
    def workers(self) -> list[NodeVersions]:
        return [node for node in self.nodes if not node.control_plane]


class RouteStep(Value, frozen=True):
    """Takes `nodes` to a version.

    A control-plane step moves the static pods, the stored version, a managed kube-proxy and then
    the control-plane kubelets. No step lowers a kubelet.
    """

    kind: Literal["control-plane", "workers"]
    to: Version
    nodes: tuple[str, ...]


class Route(Value, frozen=True):
    steps: tuple[RouteStep, ...]
    drains: int
    """Worker drains in all steps together."""
    drains_saved: int
    """How many more it would take to bring the workers as far, one minor at a time."""
    held: tuple[str, ...]
    """The workers that end behind the control plane."""
