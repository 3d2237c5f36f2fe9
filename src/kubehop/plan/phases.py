"""The phase tree, which is the same for every kubeadm, and a selection from it."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from kubehop.errors import InputError
from kubehop.model.planning.plan import Skipped
from kubehop.model.planning.request import Request, Skip


class Phase(NamedTuple):
    name: str
    help: str
    leaves: str = ""
    """What a skip leaves undone. Only phases without children say."""


TREE = (
    Phase("preflight", "Check the whole route, and run kubeadm's dry run", "Nothing"),
    Phase("stage", "Prepare every node; nothing restarts"),
    Phase("stage/binaries", "Fetch kubeadm, kubelet and kubectl", "Staged binaries go unchecked"),
    Phase("stage/images", "Pull the images", "Images are pulled while components are down"),
    Phase("backup", "Save to this machine what a restore needs"),
    Phase("backup/etcd", "Take an etcd snapshot", "There is no snapshot to go back to"),
    Phase("backup/files", "Copy /etc/kubernetes", "There is no copy of the keys and manifests"),
    Phase("control-plane", "Swap the static pods, one node at a time"),
    Phase("control-plane/certs", "Renew the certificates", "Certificates are not renewed"),
    Phase("control-plane/etcd", "Upgrade etcd", "etcd keeps its version and manifest"),
    Phase("control-plane/apiserver", "Upgrade the API server", "API servers keep their version"),
    Phase(
        "control-plane/controller-manager",
        "Upgrade the controller-manager",
        "Controller-managers keep their version",
    ),
    Phase("control-plane/scheduler", "Upgrade the scheduler", "Schedulers keep their version"),
    Phase("upload-config", "Have kubeadm store its configuration"),
    Phase(
        "upload-config/kubeadm",
        "Store kubeadm-config",
        "kubeadm-config names the old version, so a joining node gets that",
    ),
    Phase("upload-config/kubelet", "Store kubelet-config", "kubelet-config stays as it is"),
    Phase(
        "bootstrap-token", "Have kubeadm update the RBAC for joining", "That RBAC stays as it is"
    ),
    Phase("addon", "Upgrade the addons that kubeadm manages"),
    Phase("addon/coredns", "Upgrade CoreDNS", "CoreDNS stays as it is"),
    Phase("addon/kube-proxy", "Upgrade kube-proxy", "kube-proxy stays, and counts in version skew"),
    Phase("kubelet-config", "Write each kubelet's config.yaml", "Each config.yaml stays as it is"),
    Phase("node", "Roll the kubelets"),
    Phase(
        "node/drain",
        "Drain a node before its kubelet changes minor",
        "Pods stay under a changing kubelet, which may restart them all",
    ),
    Phase("node/kubelet", "Install and restart the kubelet", "Kubelets keep their version"),
    Phase("node/uncordon", "Uncordon the nodes that kubehop cordoned", "Nodes stay cordoned"),
    Phase("post-upgrade", "Have kubeadm run its last migrations", "Those migrations have not run"),
    Phase("verify", "Plan again, and expect nothing left", "The result is not checked as a whole"),
)
LEAVES = tuple(phase.name for phase in TREE if phase.leaves)

CERTS = "control-plane/certs"
STORE = "upload-config/kubeadm"
KUBEADM_PHASES = (STORE, "upload-config/kubelet", "bootstrap-token", "post-upgrade")
"""Those that `kubeadm upgrade` itself runs."""

_READ_ONLY = ("preflight", "stage", "backup", "verify")
_PRECONDITIONS = {
    "node/kubelet": ("node/drain", "node/uncordon"),
    **dict.fromkeys(KUBEADM_PHASES, ("bootstrap-token",)),
}


class Selection:
    """Which phases run. `--only-phases` brings their preconditions and outranks a stored skip."""

    def __init__(self, request: Request, stored: Iterable[str] = ()) -> None:
        self.named = {leaf for name in request.only for leaf in leaves_of(name)}
        self._skips: dict[str, str] = {}
        standing = [Skip(name, "the cluster") for name in stored]
        for skip in (*standing, *request.skips):
            for leaf in leaves_of(skip.phase):
                if skip not in standing or leaf not in self.named:
                    self._skips[leaf] = skip.asked_by
        if self.named:
            for leaf in set(LEAVES) - self._with_preconditions():
                self._skips.setdefault(leaf, "--only-phases")

    def runs(self, leaf: str) -> bool:
        return leaf not in self._skips

    def asked_by(self, leaf: str) -> str:
        return self._skips[leaf]

    @property
    def skipped(self) -> list[Skipped]:
        return [
            Skipped(phase.name, self._skips[phase.name], f"{phase.leaves}.")
            for phase in TREE
            if phase.name in self._skips
        ]

    def _with_preconditions(self) -> set[str]:
        wanted = {"preflight", *self.named}
        if any(not leaf.startswith(_READ_ONLY) for leaf in self.named):
            wanted |= {leaf for leaf in LEAVES if leaf.startswith(_READ_ONLY)}
        if "stage/images" in self.named:
            wanted.add("stage/binaries")
        return wanted.union(*(_PRECONDITIONS.get(leaf, ()) for leaf in self.named))


def canonical(name: str) -> str:
    """Return the phase's name as the tree has it. Raises InputError with a suggestion."""
    names = [phase.name for phase in TREE]
    typed = name.strip().strip("/").lower()
    if typed.removesuffix("/all") in names:
        return typed.removesuffix("/all")
    ending = [each for each in names if each.endswith(typed.rpartition("/")[2] or "?")]
    close = difflib.get_close_matches(typed, ending or names, 1, 0 if ending else 0.5)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"There is no phase {name!r}. {hint}`kubehop upgrade phases` lists them.")


def leaves_of(name: str) -> list[str]:
    name = canonical(name)
    return [leaf for leaf in LEAVES if leaf == name or leaf.startswith(f"{name}/")]
