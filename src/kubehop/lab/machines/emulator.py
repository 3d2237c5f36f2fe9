"""Run a machine in QEMU, with a kernel of its own. A power cut then loses unflushed writes."""

import os
import shutil
import signal
from pathlib import Path

from kubehop.lab import network
from kubehop.lab.addresses import Addresses
from kubehop.lab.files import render_tree
from kubehop.lab.shell import LabError, run, wait_for
from kubehop.lab.spec import Spec

PACKAGES = ("linux-image-cloud-amd64", "e2fsprogs")
"""What the machine needs beyond a container's packages."""

_QEMU = "qemu-system-x86_64"
_DISK = "disk.img"
_KERNEL_OPTIONS = "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet"


def prepare(spec: Spec, folder: Path) -> None:
    """Make a disk image of the root file system in `folder`."""
    if not (shutil.which(_QEMU) and shutil.which("mkfs.ext4")):
        raise LabError("Emulated nodes need QEMU. Run: apt-get install qemu-system-x86 e2fsprogs")
    root, addresses = folder / "root", Addresses(spec)
    address = f"{addresses.of(folder.name)}/{addresses.networks.first.prefixlen}"
    render_tree("emulated", root, address=address, hub=addresses.hub)
    run("chroot", root, "systemctl", "enable", "systemd-networkd")
    run("rm", "--recursive", "--force", root / "var/lib/etcd")
    run("mkfs.ext4", "-q", "-d", root, folder / _DISK, "16G")


def start(spec: Spec, folder: Path) -> None:
    machine, root = folder.name, folder / "root"
    network.plug_emulator(spec, machine)
    [kernel], [initrd] = (root.glob(f"boot/{name}-*") for name in ("vmlinuz", "initrd.img"))
    run(
        *spec.site.in_hub(_QEMU, "-nodefaults", "-display", "none", "-daemonize"),
        *("-pidfile", folder / "qemu.pid", "-serial", f"file:{folder / 'console.log'}"),
        # Kubernetes' programs are large, and the default cache of translated code is too small.
        *("-accel", "tcg,thread=multi,tb-size=2048", "-cpu", "Westmere", "-smp", "2", "-m", "4G"),
        *("-kernel", kernel, "-initrd", initrd, "-append", _KERNEL_OPTIONS),
        *("-drive", f"file={folder / _DISK},format=raw,if=virtio", "-device", "virtio-rng-pci"),
        *("-netdev", f"tap,id=lab,ifname={machine},script=no,downscript=no"),
        *("-device", f"virtio-net-pci,netdev=lab,mac={network.mac_of(machine)}"),
    )


def kill(spec: Spec, folder: Path) -> None:
    pid = int((folder / "qemu.pid").read_text())

    def running() -> str | None:
        return f"{folder.name} to stop" if pid in network.processes(spec.site.hub) else None

    if running():
        os.kill(pid, signal.SIGKILL)
    wait_for(running, seconds=30, pause=0.05)
    network.unplug_emulator(spec.site, folder.name)
