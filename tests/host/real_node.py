"""A throwaway copy of a lab node with dash and a real containerd, and registries for it.

It sees the folders of the `binaries` fixture at their own paths.
"""

import asyncio
import subprocess
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.host.transport import CommandError, Result
from kubehop.lab.build import mirror, oci
from tests.loopback import daemon
from tests.plan.example import cluster, node_of

BOOT = r"""
set -e
cd "$2"; mount -t tmpfs tmpfs scratch; cd scratch; mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
mount --rbind /dev root/dev; mount -t proc proc root/proc
touch root/usr/local/bin/kubectl; mount --bind -o ro "$3" root/usr/local/bin/kubectl
mkdir -p root/var/lib/etcd; mount -t tmpfs -o size=8m tmpfs root/var/lib/etcd
mkdir -p root/var/lib/containerd; mount -t tmpfs tmpfs root/var/lib/containerd
mkdir -p "root$4"; mount --bind -o ro "$4" "root$4"
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >root/srv/daemon.toml
exec chroot root containerd --config /srv/daemon.toml
"""
REGISTRY = '[plugins."io.containerd.grpc.v1.cri".registry'
WORKER = replace(node_of(cluster(), "w1"), runtime="containerd://1.7.24")


class Chroot:
    name = "w1"

    def __init__(self, pid):
        self._enter = ["nsenter", f"--target={pid}", "--mount", "--pid", "--root", "--wd"]

    async def run(self, script, *args, stdin=b"", timeout=120, check=True):
        command = [*self._enter, "dash", "-c", script, "kubehop", *args]
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin"}
        ran = await asyncio.to_thread(
            subprocess.run, command, input=stdin, capture_output=True, env=env
        )
        result = Result(ran.returncode, ran.stdout, ran.stderr.decode())
        if check and result.status:
            raise CommandError(self.name, result)
        return result

    async def stream(self, script, *args):
        yield (await self.run(script, *args)).stdout

    async def write(self, path, text):
        await self.run('mkdir -p "${1%/*}" && cat >"$1"', path, stdin=text.encode())


@pytest.fixture(scope="module")
def host(node_root, binaries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    (folder / "scratch").mkdir()
    log, kubectl = folder / "log", binaries("1.32.3") / "kubectl"
    unshare = ["unshare", "--mount", "--pid", "--kill-child"]
    command = [*unshare, "sh", "-c", BOOT, "boot", node_root, folder, kubectl, kubectl.parents[1]]
    with daemon(command, log, lambda: "successfully booted" in log.read_text()) as process:
        yield Chroot(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()))


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    """One that has kube-proxy:v1, and an empty one."""
    full, empty = (tmp_path_factory.mktemp("registry") for _ in range(2))
    store = oci.ImageStore(full)
    store.add_image("kube-proxy", [store.add_layer({"/file": Path(__file__)})])
    servers = [mirror.server(folder, "127.0.0.1", 0) for folder in (full, empty)]
    addresses = [f"127.0.0.1:{server.server_port}" for server in servers]
    # Asked directly, and as the empty one's mirror.
    for repository in (mirror.REGISTRY, f"{mirror.REGISTRY}/held", addresses[1]):
        store.tag("kube-proxy", f"{repository}/kube-proxy:v1")
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield addresses
    for server in servers:
        server.shutdown()
        server.server_close()


async def plain_http(host, registry, mirror=None):
    """Settings under which containerd reaches that registry."""
    first = f'[host."http://{mirror or registry}"]'
    await host.write(
        f"/srv/certs.d/{registry}/hosts.toml", f'server = "http://{registry}"\n{first}'
    )
    return f'{REGISTRY}]\nconfig_path = "/srv/certs.d"\n'
