"""The read-only scripts under dash, in a throwaway copy of a lab node with a real containerd."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubehop.etcd.client import EtcdClient
from kubehop.host.facts import read_facts
from kubehop.host.images import full_name
from kubehop.host.inspect import inspect
from kubehop.model.layout import MANIFESTS
from kubehop.observe.hosts.environment import read_host_environment, visit
from tests.host.real_node import REGISTRY, WORKER, host, plain_http, registries  # noqa: F401
from tests.loopback import daemon, free_ports, listening, node_program
from tests.plan.example import NEW, cluster, planned, with_node
from tests.real_api import api, real_api  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

PACKAGE = r"""
set -e
cd "$(mktemp -d)"; mkdir -p p/DEBIAN p/usr/bin; chmod 755 p/DEBIAN
printf 'Package: kube-tools\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n' \
  >p/DEBIAN/control
for name in kubelet kubeadm; do cp /usr/bin/true p/usr/bin/$name; done
dpkg-deb --build p p.deb && dpkg --install p.deb
"""
# No systemd runs here.
SYSTEMCTL = """#!/bin/sh
case $* in
  *Path*) printf 'FragmentPath=/srv/kubelet.service\\nDropInPaths=/srv/1.conf /srv/2.conf\\n' ;;
  *MainPID*) echo MainPID=0 ;;
  *) exit 3 ;;
esac
"""


async def states(host, images, settings):
    await host.write("/etc/containerd/config.toml", f"version = 2\n{settings}")
    seen = await visit(host, WORKER, dict.fromkeys(images, NEW), [])
    found = {image.name: image.state for image in seen.images}
    return [found.get(name, "held") for name in images]


async def test_each_binary_has_its_bare_package_and_the_unit_files_are_read(host):
    await host.run(PACKAGE)
    await host.write("/usr/local/bin/systemctl", SYSTEMCTL)
    await host.run("chmod +x /usr/local/bin/systemctl")
    paths = ["/etc/default/kubelet", "/etc/sysconfig/kubelet"]
    paths += ["/srv/kubelet.service", "/srv/1.conf", "/srv/2.conf"]
    for path in paths:
        await host.write(path, f"# {path}")
    machine = await inspect(host, "/etc/kubernetes/pki")
    assert {name: (b.package, b.manager) for name, b in machine.binaries.items()} == {
        "kubelet": ("kube-tools", "apt"),
        "kubeadm": ("kube-tools", "apt"),
        "kubectl": ("", ""),
    }
    assert machine.binaries["kubectl"].version == NEW
    assert machine.missing_tools == ()
    assert {path: file.text for path, file in machine.files.items()} == {p: f"# {p}" for p in paths}


async def test_a_file_of_any_name_is_read(host):
    paths = [f"{MANIFESTS}/{name}" for name in ("=a", "b c", "d\nfile e", "é%s\\n")]
    for path in paths:
        await host.write(path, path)
    machine = await inspect(host, "/etc/kubernetes/pki")
    await host.run('rm -- "$@"', *paths)
    assert [machine.files[path].text for path in paths] == paths


async def test_disks_sockets_names_and_the_clock(host):
    await host.write("/etc/hosts", "127.0.0.9 api.test\n")
    await host.write("/etc/kubernetes/tmp/kubeadm-backup-etcd-1/db", "x" * 2**20)
    folders = {"binaries": "/var/lib/not yet/there", "etcd": "/var/lib/etcd", "kubelet": "/var"}
    sockets = ["/run/containerd/containerd.sock", "/run/dockershim.sock"]
    facts, addresses = await read_facts(host, folders, sockets, ["api.test"])
    root, etcd = facts.disks
    assert (root.mount, root.uses) == ("/", ("binaries", "kubelet"))
    assert (etcd.mount, etcd.size, etcd.free) == ("/var/lib/etcd", 8 * 2**20, 8 * 2**20)
    assert facts.dead_sockets == ("/run/dockershim.sock",)
    assert facts.leftovers >= 2**20
    assert facts.clock[0] <= 0 <= facts.clock[1]
    assert addresses == {"api.test": {"127.0.0.9"}}


async def test_kernel_modules_are_looked_up_and_not_loaded(host):
    """The real modprobe is not on the node. This one knows a module, and must not load it."""
    modprobe = '#!/bin/sh\n[ "$*" = "--dry-run --quiet -- ip_vs_sh" ]'
    await host.write("/usr/local/bin/modprobe", modprobe)
    await host.run("chmod +x /usr/local/bin/modprobe")
    listing = f"/lib/modules/{os.uname().release}/modules.dep"
    await host.write(listing, "")
    facts, _ = await read_facts(host, {}, (), (), ["ip_vs_sh", "ip_vs_none"])
    assert facts.missing_modules == ("ip_vs_none",)

    await host.run('rm /usr/local/bin/modprobe "$1"', listing)
    facts, _ = await read_facts(host, {}, (), (), ["ip_vs", "ip_vs_none"])
    assert facts.missing_modules == (() if Path("/proc/net/ip_vs").exists() else ("ip_vs",))


async def test_images_are_asked_about_and_not_pulled(host, registries):
    full, _ = registries
    [closed] = free_ports(1)
    await host.run('ctr -n k8s.io content fetch --plain-http "$1"', f"{full}/held/kube-proxy:v1")
    stored = "ctr -n k8s.io images list -q; ctr -n k8s.io content list -q; ls -A /tmp"
    before = await host.run(stored)
    images = [f"{full}/{name}" for name in ("held/kube-proxy:v1", "kube-proxy:v1", "kube-proxy:v2")]
    images.append(f"127.0.0.1:{closed}/kube-proxy:v1")
    settings = await plain_http(host, full)
    assert await states(host, images, settings) == ["held", "pullable", "absent", "unknown"]
    assert await host.run(stored) == before


async def test_the_runtimes_mirrors_and_credentials_count(host, registries):
    full, empty = registries
    images = [f"{empty}/kube-proxy:v1"]
    direct = await plain_http(host, empty)
    assert await states(host, images, direct) == ["absent"]
    login = f'{REGISTRY}.configs."{empty}".auth]\nusername = "u"\npassword = "p"'
    assert await states(host, images, direct + login) == ["unknown"]
    assert await states(host, images, await plain_http(host, empty, full)) == ["pullable"]
    older = f'{REGISTRY}.mirrors."*"]\nendpoint = ["http://{full}"]'
    assert await states(host, images, older) == ["pullable"]
    as_ipv6 = older.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    assert await states(host, images, as_ipv6) == ["pullable"]


async def test_a_held_worker_is_judged_without_a_login(host, api):
    snapshot = with_node(cluster("cp1", "w1"), "w1", machine=None)
    access = SimpleNamespace(api=api, host=lambda node: {"cp1": host}[node.name])
    around = await read_host_environment(access, snapshot, planned(snapshot, workers="hold"))
    assert list(around.hosts) == ["cp1"]
    assert around.hosts["cp1"].disks[-1].uses == ("etcd",)
    assert {image.name: image.state for image in around.images["w1"]} == {
        "registry.k8s.io/kube-proxy:v1.32.3": "unknown",
        "registry.k8s.io/pause:3.10": "unknown",
    }


def test_an_image_has_one_full_name():
    assert full_name("nginx") == "docker.io/library/nginx:latest"
    assert full_name("coredns/coredns:1.9") == "docker.io/coredns/coredns:1.9"
    assert full_name("r:5000/etcd:3.5@sha256:0") == "r:5000/etcd@sha256:0"


async def test_etcd_tells_of_its_size_its_learner_and_its_alarm(host, node_root, tmp_path):
    port, peer, learner = free_ports(3)
    url = f"http://127.0.0.1:{port}"
    etcd = [
        *node_program(node_root, "etcd"),
        *("--name=cp1", f"--data-dir={tmp_path}/etcd", "--quota-backend-bytes=100000"),
        *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
        *(f"--listen-peer-urls=http://127.0.0.1:{peer}", "--unsafe-no-fsync"),
    ]
    client = EtcdClient(host, url, ["--kubeconfig=/dev/null", f"--server={url}"])
    control = f'etcdctl --endpoints={url} --command-timeout=60s --dial-timeout=60s "$@"'
    with daemon(etcd, tmp_path / "log", lambda: listening(port)):
        await host.run(
            control, "member", "add", "new", "--learner", f"--peer-urls=http://127.0.0.1:{learner}"
        )
        member = await client.member()
        assert not member.problem
        assert 0 < member.used <= member.size
        assert {(p.name, p.learner) for p in member.peers} == {("cp1", False), ("", True)}

        await host.run(control, "put", "big", stdin=b"x" * 200_000, check=False)
        member = await client.member()
        assert "NOSPACE" in member.problem
        assert member.alarms == ("NOSPACE",)
