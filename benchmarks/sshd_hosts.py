"""Real sshd hosts on one bridge. Only for a process that has its own network, mounts and PIDs."""

import ipaddress
import subprocess
import sys
import time
from pathlib import Path

from kubehop.lab.build import conda, rootfs
from kubehop.lab.machines.machine import new_ssh_key
from kubehop.model import layout
from tests.loopback import self_signed
from tests.plan.example import cluster, node_of

BASTION = "bastion"
_GATEWAY = ipaddress.ip_address("10.99.0.1")
_ROOT = r"""
lower=$1 binaries=$2 prefix=$3 python=$4
ip link set lo up
ip link add hosts type bridge; ip address add "$5/16" dev hosts; ip link set hosts up
mkdir scratch; mount -t tmpfs tmpfs scratch; cd scratch; mkdir upper work root
mount -t overlay -o "lowerdir=$lower,upperdir=upper,workdir=work" overlay root
mount --rbind /dev root/dev; mount -t proc proc root/proc
mkdir -p root/run/sshd root/root/.ssh root/etc/kubernetes root/var/lib/kubelet root/opt/python
cp ../key.pub root/root/.ssh/authorized_keys; cp ../host_key root/srv/
cp ../config.yaml root/var/lib/kubelet/
for name in kubeadm kubectl kubelet; do
  touch root/usr/local/bin/$name; mount --bind -o ro "$binaries/$name" root/usr/local/bin/$name
done
# Ansible needs a Python there, and a node has none.
mount --bind -o ro "$prefix" root/opt/python
printf '#!/bin/sh\nLD_LIBRARY_PATH=/opt/python/lib exec /opt/python/bin/%s "$@"\n' "$python" \
  >root/usr/local/bin/python3
chmod 755 root/usr/local/bin/python3
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >root/srv/daemon.toml
chroot root containerd --config /srv/daemon.toml >../containerd.log 2>&1 &
timeout 60 sh -c 'until [ -S root/run/containerd/containerd.sock ]; do sleep 0.1; done'
"""
_HOST = r"""
name=$1
ip link add eth0 type veth peer name "$name" netns 1
nsenter --target 1 --net ip link set "$name" master hosts up
ip address add "$2/16" dev eth0; ip link set eth0 up; ip link set lo up
mount --bind "$name" scratch/root/etc/kubernetes; mount -t sysfs -o ro sysfs scratch/root/sys
echo "$name" >/proc/sys/kernel/hostname
exec chroot scratch/root /usr/sbin/sshd -D -e -h /srv/host_key -o PidFile=none
"""


def addresses(count: int) -> dict[str, str]:
    return {f"host-{number}": str(_GATEWAY + 2 + number) for number in range(count)}


def start(folder: Path, count: int) -> None:
    """Leaves `kubernetes.crt` and the ssh_configs `direct` and `jump`. The hosts end with PID 1."""
    hosts = {BASTION: str(_GATEWAY + 1)} | addresses(count)
    _write_keys_and_configs(folder, hosts)
    ca, _ = self_signed(folder, "kubernetes")
    (folder / "config.yaml").write_text(node_of(cluster(), "w1").text(layout.KUBELET_CONFIG))
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    words = (rootfs.node_root(), conda.binaries("1.32.3"), sys.base_prefix, python, str(_GATEWAY))
    subprocess.run(["sh", "-ec", _ROOT, "root", *words], cwd=folder, check=True)
    names = "".join(f"{address} {name}\n" for name, address in hosts.items())
    (folder / "scratch/root/etc/hosts").write_text(f"127.0.0.1 localhost\n{names}")
    for name, address in hosts.items():
        (pki := folder / name / "pki").mkdir(parents=True)
        (pki / "ca.crt").write_bytes(ca.read_bytes())
        certificate, _ = self_signed(pki.parent, f"system:node:{name}")
        login = f"client-certificate: /etc/kubernetes/{certificate.name}\n"
        (pki.parent / "kubelet.conf").write_text(login)
        _boot(folder, name, address)


def _boot(folder: Path, name: str, address: str) -> None:
    log = folder / f"{name}.log"
    command = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", _HOST, "host", name, address]
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    while "Server listening" not in log.read_text():
        if process.poll() is not None:
            sys.exit(f"{name} did not start: {log.read_text()}")
        time.sleep(0.02)


def _write_keys_and_configs(folder: Path, hosts: dict[str, str]) -> None:
    for name in ("key", "host_key"):
        new_ssh_key(folder / name)
    public = (folder / "host_key.pub").read_text()
    (folder / "known").write_text("".join(f"{address} {public}" for address in hosts.values()))
    direct = "".join(f"Host {name}\n HostName {address}\n" for name, address in hosts.items()) + (
        f"Host *\n User root\n IdentityFile {folder}/key\n IdentitiesOnly yes\n"
        f" UserKnownHostsFile {folder}/known\n GlobalKnownHostsFile none\n"
        " KexAlgorithms curve25519-sha256\n"
    )
    (folder / "direct").write_text(direct)
    (folder / "jump").write_text(f"Host host-*\n ProxyJump {BASTION}\n{direct}")
