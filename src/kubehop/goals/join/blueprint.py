"""What a joining machine is now, and all that it gets from its model."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.goals.join.adapt import Adapter
from kubehop.model import layout
from kubehop.model.cluster.machine import File, Machine
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.restore import Files, Need
from kubehop.model.version import Version
from kubehop.plan.nodes.kubelet_unit import config_paths, kubelet_command, unit_files
from kubehop.plan.restore.needed_files import is_under

OWN_KUBECONFIGS = ("admin", "controller-manager", "scheduler")
_LEAVES = ("apiserver", "apiserver-kubelet-client", "front-proxy-client")
_ETCD_LEAVES = ("apiserver-etcd-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client")


@dataclass(frozen=True)
class Candidate:
    """The machine as it is."""

    name: str
    arch: str
    machine: Machine
    kubelet: Version | None
    addresses: Mapping[str, str]
    """By each address of the model, its own in that network. Empty if it has no route there."""


@dataclass(frozen=True)
class Blueprint:
    candidate: Candidate
    model: Node
    adapter: Adapter
    files: Files
    """By path, the adapted copies."""
    needs: tuple[Need, ...]
    present: Mapping[str, str]
    """What the machine has at the paths that matter, as `look_at` tells it."""
    unadapted: tuple[str, ...]
    """The copies that still name the model, with nothing to show whether they should."""
    folders: str = ""
    """A line of "MODE OWNER:GROUP PATH" for each folder above the files, the outermost first."""

    @property
    def node(self) -> Node:
        """The node that the machine will be, as far as its files tell."""
        assert self.model.machine
        texts = {
            path: File(self.files[path].data.decode(errors="replace"), "", 0)
            for path in self.model.machine.files
            if path in self.files
        }
        return replace(
            self.model,
            name=self.candidate.name,
            address=self.adapter.text(self.model.address or ""),
            arch=self.candidate.arch,
            machine=replace(self.model.machine, files=texts, binaries={}, staged=()),
            apiserver=None,
            etcd=(),
        )

    @property
    def other_pods(self) -> list[str]:
        """The paths of the manifests that are not kubeadm's."""
        kubeadms = set(map(layout.path_of, STATIC_PODS))
        return [path for path in self.files if is_manifest(path) and path not in kubeadms]

    @property
    def plugins(self) -> list[str]:
        """Those of them that may make a socket which the API server needs, as a KMS plugin does."""
        sockets = [need.path for need in self.needs if need.must_be == "socket"]
        serving = (need for need in self.needs if need.served_from in self.other_pods)
        return [n.served_from for n in serving if any(is_under(each, [n.path]) for each in sockets)]


def is_manifest(path: str) -> bool:
    return posixpath.dirname(path) == layout.MANIFESTS


def shared_keys(model: Node, pki: str) -> list[str]:
    """List the CAs and keys that all nodes of the model's kind have."""
    names = ["ca.crt"]
    if model.control_plane:
        names += ["ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.key", "sa.pub"]
    if model.document(ETCD):
        names += ["etcd/ca.crt", "etcd/ca.key"]
    return [f"{pki}/{name}" for name in names]


def own_credentials(model: Node, pki: str) -> list[str]:
    """List the files that kubeadm makes anew for each control-plane node."""
    if not model.control_plane:
        return []
    leaves = (*_LEAVES, *(_ETCD_LEAVES if model.document(ETCD) else ()))
    pairs = (f"{pki}/{name}.{kind}" for name in leaves for kind in ("crt", "key"))
    return [*pairs, *(f"/etc/kubernetes/{name}.conf" for name in OWN_KUBECONFIGS)]


def is_kubelets_own(need: Need) -> bool:
    """Whether it is a certificate that was made for one kubelet."""
    return "tls" in need.by.lower() and ("kubelet's" in need.by or need.by.startswith("tls"))


def describes_one_node(model: Node, files: Files) -> set[str]:
    """Return the paths of the files in which the model's name and address can only mean itself."""
    command = kubelet_command(model, files)
    own = {*unit_files(model), *command.environment_files, *config_paths(model, files)}
    folders = (layout.MANIFESTS, layout.PATCHES)
    return own | {layout.KUBELET_CONF} | {path for path in files if is_under(path, folders)}
