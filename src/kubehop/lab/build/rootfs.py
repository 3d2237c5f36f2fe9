"""The root file system that every node starts from."""

from pathlib import Path

from kubehop.lab.build.cache import cached
from kubehop.lab.shell import run

# Debian 13. The containerd and etcd of Debian 12 are too old.
SUITE = "trixie"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
PACKAGES = (
    *("systemd", "systemd-sysv", "systemd-resolved", "dbus"),
    *("openssh-server", "sudo", "mount", "procps"),
    *("containerd", "runc", "containernetworking-plugins"),
    *("iptables", "nftables", "conntrack", "iproute2", "ethtool", "socat"),
    *("curl", "ca-certificates", "etcd-server", "etcd-client", "haproxy", "busybox-static"),
)


def node_root(*more_packages: str) -> Path:
    """Return a plain Debian root. Never write to it: each boot lays its own files over it."""
    options = ("--variant=minbase", f"--include={','.join((*PACKAGES, *more_packages))}", SUITE)

    def bootstrap(folder: Path) -> None:
        # In a mount namespace, so that a killed build leaves no /dev or /proc mounted.
        run("unshare", "--mount", "mmdebstrap", *options, folder)

    return cached("debian", options, bootstrap)
