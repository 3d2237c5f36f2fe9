"""Run a machine as systemd in a runc container, on this machine's kernel."""

import json
import re
import subprocess
from pathlib import Path

from kubehop.lab import network
from kubehop.lab.build.rootfs import node_root
from kubehop.lab.files import write
from kubehop.lab.shell import LabError, run
from kubehop.lab.site import NAMESPACES
from kubehop.lab.spec import Spec

# These would reach the machine's kernel or disks.
_MASKED_UNITS = (
    *("systemd-sysctl.service", "systemd-modules-load.service", "systemd-pstore.service"),
    *("systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "dev-hugepages.mount"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *("sys-fs-fuse-connections.mount", "fstrim.timer"),
)


def prepare(spec: Spec, folder: Path) -> None:
    """Fit the root file system in `folder` to run in a container."""
    for unit in _MASKED_UNITS:
        (folder / "root/etc/systemd/system" / unit).symlink_to("/dev/null")
    # containerd keeps its own overlays under /var, and overlays do not nest.
    run("cp", "--archive", node_root() / "var", folder / "var")
    run("rm", "--recursive", "--force", folder / "var/lib/etcd")
    if spec.linked_kubelet_dir:
        (folder / "var/second-disk/kubelet").mkdir(parents=True)
        (folder / "var/lib/kubelet").symlink_to("/var/second-disk/kubelet")


def start(spec: Spec, folder: Path) -> None:
    network.plug(spec, folder.name)
    write(folder / "config.json", json.dumps(_runtime_config(spec, folder)))
    console = folder / "console.log"
    # The container inherits runc's output, so a pipe would never close.
    with console.open("w") as log:
        command = [*spec.site.runc, "run", "--detach", "--bundle", str(folder), folder.name]
        code = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if code:
        raise LabError(f"runc could not start {folder.name}:\n{console.read_text()}")


def kill(spec: Spec, folder: Path) -> None:
    # Unplugged first, so that no peer sees a connection close.
    network.unplug(spec.site, folder.name)
    run(*spec.site.runc, "delete", "--force", folder.name)


def _runtime_config(spec: Spec, folder: Path) -> dict[str, object]:
    capabilities = _own_capabilities()
    container = spec.site.prefix + folder.name
    return {
        "ociVersion": "1.0.2",
        "hostname": folder.name,
        "root": {"path": "root"},
        "process": {
            "args": ["/usr/local/sbin/lab-init"],
            "env": ["PATH=/usr/sbin:/usr/bin", "container=kubehop-lab"],
            "cwd": "/",
            "capabilities": dict.fromkeys(("bounding", "permitted", "effective"), capabilities),
        },
        "mounts": [
            _mount("proc", "/proc"),
            _mount("sysfs", "/sys", "ro"),
            _mount("cgroup", "/sys/fs/cgroup", "rw"),
            _mount("tmpfs", "/dev", "mode=755"),
            _mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666"),
            _mount("tmpfs", "/run", "mode=755"),
            _mount("bind", "/var", "rbind") | {"source": str(folder / "var")},
        ],
        "linux": {
            "cgroupsPath": container,
            "namespaces": [
                *({"type": kind} for kind in ("mount", "pid", "ipc", "uts", "cgroup")),
                {"type": "network", "path": str(NAMESPACES / container)},
            ],
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "sysctl": {"net.ipv4.ip_forward": "1", network.forwarding(spec): "1"},
        },
    }


def _mount(kind: str, destination: str, *options: str) -> dict[str, object]:
    return {"type": kind, "source": kind, "destination": destination, "options": options}


def _own_capabilities() -> list[str]:
    """List this process's capabilities. runc fails if it is asked for any other."""
    (mask,) = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    names = run("setpriv", "--list-caps").upper().split()
    return [f"CAP_{name}" for bit, name in enumerate(names) if int(mask, 16) & (1 << bit)]
