"""One lab machine, on a disk that outlives a power cut."""

import resource
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kubehop.lab import network
from kubehop.lab.addresses import Addresses
from kubehop.lab.build import layers
from kubehop.lab.build.catalog import PAUSE_IMAGE
from kubehop.lab.build.programs import NODE_PROGRAMS, programs_of
from kubehop.lab.build.rootfs import node_root
from kubehop.lab.files import render_tree, write
from kubehop.lab.machines import container, emulator
from kubehop.lab.shell import run
from kubehop.lab.spec import Spec

_MASKED_UNITS = (
    # Debian starts these on installation.
    *("etcd.service", "haproxy.service", "nftables.service"),
    # These have nothing to do.
    *("systemd-logind.service", "console-getty.service", "getty@tty1.service"),
    *("apt-daily.timer", "apt-daily-upgrade.timer"),
)


class _Runner(Protocol):
    """A way to run the machine whose files are in `folder`."""

    def prepare(self, spec: Spec, folder: Path) -> None: ...
    def start(self, spec: Spec, folder: Path) -> None: ...
    def kill(self, spec: Spec, folder: Path) -> None: ...


def new_ssh_key(path: Path) -> str:
    """Write a key pair and return its public half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "kubehop-lab", "-f", path)
    return path.with_suffix(".pub").read_text()


@dataclass(frozen=True)
class Machine:
    spec: Spec
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_on(self) -> bool:
        return network.is_plugged(self.spec.site, self.name)

    def create(self, authorized_key: str) -> str:
        """Make the machine's disk. Returns its public host key."""
        root, addresses = self._mount_disk(), Addresses(self.spec)
        render_tree(
            "node",
            root,
            name=self.name,
            machine_id=uuid.uuid4().hex,
            address=addresses.of(self.name),
            pod_subnet=addresses.pod_subnet(self.name),
            everywhere="::/0" if self.spec.ipv6 else "0.0.0.0/0",
            hub=addresses.hub,
            mirror=addresses.mirror,
            bin_dir=self.spec.bin_dir,
            pause_image=PAUSE_IMAGE,
            open_files=resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        )
        (root / "etc/resolv.conf").unlink(missing_ok=True)
        (root / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
        units = root / "etc/systemd/system"
        (units / "multi-user.target.wants/kubelet.service").symlink_to("../kubelet.service")
        for unit in _MASKED_UNITS:
            (units / unit).symlink_to("/dev/null")
        write(root / "root/.ssh/authorized_keys", authorized_key, 0o600)
        for shared_key in root.glob("etc/ssh/ssh_host_*"):
            shared_key.unlink()
        host_key = new_ssh_key(root / "etc/ssh/ssh_host_ed25519_key")
        self._runner.prepare(self.spec, self.folder)
        return host_key

    def power_on(self) -> None:
        self._runner.start(self.spec, self.folder)

    def cut_power(self) -> None:
        self._runner.kill(self.spec, self.folder)

    @property
    def _runner(self) -> _Runner:
        if self.spec.emulated:
            return emulator
        return container

    def _mount_disk(self) -> Path:
        root, changes, work, programs = (
            self.folder / name for name in ("root", "changes", "work", "programs")
        )
        bin_dir = programs / self.spec.bin_dir.removeprefix("/")
        for folder in (root, changes, work, bin_dir):
            folder.mkdir(parents=True)
        # As a lower layer they cost no copy, and writing to them cannot reach the cache.
        if not self.spec.packaged:
            for name in NODE_PROGRAMS:
                (bin_dir / name).hardlink_to(programs_of(self.spec.version) / name)
        debian = node_root(*emulator.PACKAGES) if self.spec.emulated else node_root()
        lower = ":".join(map(str, [programs, *self._layers(), debian]))
        options = f"lowerdir={lower},upperdir={changes},workdir={work}"
        run("mount", "--types", "overlay", "--options", options, "overlay", root)
        return root

    def _layers(self) -> Iterator[Path]:
        """Yield the programs that this kind of node has beyond the plain one's."""
        if self.spec.newer_host:
            yield layers.newer_host()
        if self.spec.dnf:
            yield layers.stable("dnf", "rpm")
        if self.spec.virtual_ip:
            yield layers.stable("keepalived")
