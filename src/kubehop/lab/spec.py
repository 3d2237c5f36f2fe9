"""What cluster the lab is to boot."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubehop.errors import InputError
from kubehop.lab.build.conda import exact_version
from kubehop.lab.site import Site

ETCD_MACHINE = "etcd"
BASTION_MACHINE = "bastion"
MAX_PER_ROLE = 9


def is_control_plane(node: str) -> bool:
    return node.startswith("cp")


@dataclass(frozen=True)
class Spec:
    """A cluster with the nodes cp1, cp2... and w1, w2... docs/lab.md explains each field."""

    version: str
    control_planes: int = 3
    workers: int = 2
    upgrade_to: Sequence[str] = ()
    etcd_tag: str | None = None
    external_etcd: bool = False
    spare: Sequence[str] = ()
    second_address: bool = False
    cluster_config: Mapping[str, Any] = field(default_factory=dict)
    kubelet_config: Mapping[str, Any] = field(default_factory=dict)
    skip_init_phases: Sequence[str] = ()
    packaged: bool = False
    bastion: bool = False
    files: Mapping[str, str] = field(default_factory=dict)
    site: Site = Site.LAB
    newer_host: bool = False
    dnf: bool = False
    kubespray: bool = False
    linked_kubelet_dir: bool = False
    virtual_ip: bool = False
    ipv6: bool = False
    real_etcd: bool = False
    emulated: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "version", exact_version(self.version))
        object.__setattr__(self, "upgrade_to", tuple(map(exact_version, self.upgrade_to)))
        object.__setattr__(self, "spare", tuple(self.spare))
        object.__setattr__(self, "skip_init_phases", tuple(self.skip_init_phases))
        _check_count("control-plane nodes", self.control_planes, least=1)
        _check_count("workers", self.workers, least=0)
        for node in self.spare:
            if not re.fullmatch("(cp|w)[1-9]", node) or self.machines.count(node) > 1:
                raise InputError(f"{node!r} cannot be a spare. Use a free name, such as cp4 or w3.")
        if self.etcd_tag and self.external_etcd:
            raise InputError("An external etcd has no image tag. Leave out one of the two.")
        if self.etcd_tag and not re.fullmatch(r"\w[\w.-]*", self.etcd_tag, re.ASCII):
            raise InputError(f"{self.etcd_tag!r} is not an image tag. Write it as 3.5.21-0.")
        if self.dnf and not self.packaged:
            raise InputError("`dnf` chooses the package manager. Set `packaged` too.")
        if self.kubespray and (self.packaged or self.virtual_ip):
            raise InputError("Kubespray's layout has no packages and no virtual IP. Leave one out.")
        if self.emulated and (self.ipv6 or self.second_address or self.linked_kubelet_dir):
            raise InputError("Emulated nodes have one IPv4 address and one disk. Leave one out.")

    @property
    def nodes(self) -> tuple[str, ...]:
        """The nodes that are joined at boot, control plane first."""
        return (
            *(f"cp{number + 1}" for number in range(self.control_planes)),
            *(f"w{number + 1}" for number in range(self.workers)),
        )

    @property
    def machines(self) -> tuple[str, ...]:
        """Everything that boots."""
        names = [*self.nodes, *self.spare]
        if self.external_etcd:
            names.append(ETCD_MACHINE)
        if self.bastion:
            names.append(BASTION_MACHINE)
        return tuple(names)

    @property
    def bin_dir(self) -> str:
        """The folder of kubeadm, the kubelet and kubectl on the nodes."""
        return "/usr/local/bin" if self.kubespray else "/usr/bin"

    @property
    def versions(self) -> tuple[str, ...]:
        """The releases whose binaries and images are served."""
        return tuple(dict.fromkeys((self.version, *self.upgrade_to)))


def _check_count(role: str, count: int, least: int) -> None:
    if not least <= count <= MAX_PER_ROLE:
        raise InputError(f"The lab cannot have {count} {role}. Ask for {least} to {MAX_PER_ROLE}.")
