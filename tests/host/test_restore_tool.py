"""A backup keeps a real program that can restore etcd, whatever the container runtime."""

import pytest

from kubehop.host.restore_tool import keep_restore_tool
from tests.host.real_node import host  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.real

TOOLS = "/var/lib/kubehop/restore/tools"
# A file that is mounted over the process's cgroup makes it a process of that pod.
START_POD = r"""
mkdir -p /var/lib/kubelet/pods/aa/containers/etcd /srv/image
cp /usr/bin/sleep /srv/etcd; echo 0::/podaa >/srv/cgroup
unshare --mount --propagation unchanged sh -c \
  'mount --bind /srv/image /usr/local/bin; exec /srv/etcd 600' >/dev/null 2>&1 &
echo $! >/srv/pid
until grep -qx etcd /proc/$!/comm; do sleep 0.1; done
mount --bind /srv/cgroup /proc/$!/cgroup
"""
# As etcdctl answers from 3.6, and before 3.5.10.
CANNOT_RESTORE = '#!/bin/sh\necho "etcdctl version: 3.5.6"'


def manifest(tag):
    container = {"name": "etcd", "image": f"registry.k8s.io/etcd:{tag}"}
    return {"kind": "Pod", "spec": {"containers": [container]}}


@pytest.fixture
async def node(host):
    """A node whose etcd runs from the image /srv/image, and that has no etcdutl of its own."""
    await host.run("mv /usr/bin/etcdutl /srv/")
    await host.run(START_POD)
    yield host
    await host.run(
        f"kill $(cat /srv/pid); mv /srv/etcdutl /usr/bin/; umount {TOOLS}; "
        "rm -rf /srv/pid /srv/etcd /srv/image /var/lib/kubehop /usr/local/bin/etcdutl"
    )


async def kept(node, name):
    return (await node.run(f"{TOOLS}/{name} version")).text.split()[0]


@pytest.mark.parametrize(
    ("programs", "taken"),
    [("/usr/bin/etcdctl", "etcdctl"), ("/usr/bin/etcdctl /srv/etcdutl", "etcdutl")],
)
async def test_it_is_taken_from_the_running_container(node, programs, taken):
    await node.run(f"cp {programs} /srv/image/")
    assert await keep_restore_tool(node, manifest("3.5.16-0")) is None
    assert await kept(node, "3.5") == taken
    assert await keep_restore_tool(node, manifest("custom")) is None
    assert await kept(node, "unknown") == taken


@pytest.mark.parametrize("flag", ["--root-dir=/srv/kubelet", "--root-dir /srv/kubelet"])
async def test_the_container_is_found_under_the_kubelets_root_dir(node, flag):
    await node.write("/usr/local/bin/systemctl", "#!/bin/sh\necho MainPID=$(cat /srv/kubelet/pid)")
    await node.run(
        "chmod +x /usr/local/bin/systemctl; cp /srv/etcdutl /srv/image/; "
        "mv /var/lib/kubelet /srv/kubelet; mkfifo /srv/kubelet/end; "
        f"sh -c 'read -r _ </srv/kubelet/end' {flag} >/dev/null 2>&1 & echo $! >/srv/kubelet/pid"
    )
    try:
        assert await keep_restore_tool(node, manifest("3.5.16-0")) is None
    finally:
        await node.run("echo >/srv/kubelet/end; rm -r /srv/kubelet /usr/local/bin/systemctl")


async def test_an_image_without_one_needs_the_nodes_own(node):
    await node.write("/srv/image/etcdctl", CANNOT_RESTORE)
    await node.run("chmod +x /srv/image/etcdctl")
    advice = await keep_restore_tool(node, manifest("3.5.6-0"))
    assert advice == "Put the newest etcdutl of etcd 3.5 in /usr/local/bin"

    await node.run("cp /srv/etcdutl /usr/local/bin/")
    assert await keep_restore_tool(node, manifest("3.5.6-0")) is None
    await node.run("rm /usr/local/bin/etcdutl")
    assert await keep_restore_tool(node, manifest("3.5.6-0")) is None
    assert await kept(node, "3.5") == "etcdutl"


async def test_one_of_another_minor_does_not_count(node):
    await node.run("cp /srv/etcdutl /usr/local/bin/")
    assert "etcdutl of etcd 3.6" in await keep_restore_tool(node, manifest("3.6.4-0"))


async def test_a_full_disk_leaves_no_part_of_it(node):
    await node.run(f"cp /srv/etcdutl /srv/image/; mkdir -p {TOOLS}")
    await node.run(f"mount -t tmpfs -o size=1m tmpfs {TOOLS}")
    assert "Make room" in await keep_restore_tool(node, manifest("3.5.16-0"))
    assert not (await node.run(f"ls {TOOLS}")).text
