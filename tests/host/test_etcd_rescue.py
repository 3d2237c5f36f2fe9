"""What a rescue asks of a real etcd, through its gateway and through etcdctl."""

import asyncio
import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from kubehop.etcd.client import EtcdClient
from kubehop.etcd.stored_members import stored_members
from kubehop.host.login.local_host import LocalHost
from kubehop.host.transport import CommandError
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.observe.outage.signs_of_life import answering
from tests.host.real_node import host  # noqa: F401
from tests.loopback import daemon, free_ports, listening, node_program

# ruff: noqa: F811

pytestmark = pytest.mark.real

QUOTA = 4 * 2**20


@pytest.fixture(params=["true", "false"], ids=["gateway", "etcdctl"])
def etcd(request, host, node_root, tmp_path):
    """The first member of a cluster. `start` adds a process for another."""

    def start(name, port, peer, *more):
        flags = [
            *(f"--name={name}", f"--data-dir={tmp_path}/{name}", "--unsafe-no-fsync=true"),
            *(f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")),
            *(f"--{flag}-client-urls=http://127.0.0.1:{port}" for flag in ("listen", "advertise")),
            *(f"--enable-grpc-gateway={request.param}", f"--quota-backend-bytes={QUOTA}", *more),
        ]
        command = [*node_program(node_root, "etcd"), *flags]
        return running.enter_context(daemon(command, tmp_path / "log", lambda: listening(port)))

    async def etcdctl(*args, stdin=b""):
        options = (f"--endpoints={url}", "--command-timeout=60s", "--dial-timeout=60s")
        return await host.run('etcdctl "$@"', *options, *args, stdin=stdin, check=False)

    port, peer_port = free_ports(2)
    url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
    with ExitStack() as running:
        process = start("first", port, peer, f"--initial-cluster=first={peer}")
        client = EtcdClient(host, url, ["--kubeconfig=/dev/null", f"--server={url}"])
        yield SimpleNamespace(client=client, peer=peer, start=start, ctl=etcdctl, process=process)


async def until_accepted(request):
    for _ in range(120):
        try:
            return await request()
        except CommandError:
            await asyncio.sleep(0.5)
    return await request()


async def test_a_full_member_takes_writes_again(etcd):
    while not (await etcd.ctl("put", "key", stdin=b"x" * 500_000)).status:
        pass
    full = await etcd.client.member()
    assert (full.alarms, full.serves_reads) == (("NOSPACE",), True)

    for _ in range(2):  # A rerun compacts at the same revision.
        await etcd.client.compact()
    await etcd.client.defragment()
    await etcd.client.disarm()
    mended = await etcd.client.member()
    assert (mended.problem, mended.alarms) == ("", ())
    assert mended.size < QUOTA / 2
    assert not (await etcd.ctl("put", "key", "small")).status


async def test_a_member_joins_as_a_learner_votes_and_leaves(etcd):
    await etcd.ctl("put", "key", "value")
    port, peer_port = free_ports(2)
    peer = f"http://127.0.0.1:{peer_port}"
    await until_accepted(lambda: etcd.client.add_learner([peer]))
    [learner] = (each for each in await etcd.client.peers() if each.learner)
    assert (learner.name, learner.urls) == ("", (peer,))
    with pytest.raises(CommandError):
        await etcd.client.promote(learner.id)

    peers = f"--initial-cluster=first={etcd.peer},second={peer}"
    etcd.start("second", port, peer, peers, "--initial-cluster-state=existing")
    await until_accepted(lambda: etcd.client.promote(learner.id))
    assert not any(each.learner for each in await etcd.client.peers())
    await until_accepted(lambda: etcd.client.remove(learner.id))
    assert [each.name for each in await etcd.client.peers()] == ["first"]


@pytest.mark.parametrize("etcd", ["true"], indirect=True)
async def test_the_members_are_read_from_disk_and_none_can_be_planted(etcd, tmp_path):
    planted = {"id": 7, "peerURLs": ["https://planted.invalid:2380"], "name": "planted"}
    for number in range(5):
        await etcd.ctl("put", f"key{number}", stdin=json.dumps(planted).encode() * 4000)
    members = await etcd.client.peers()
    etcd.process.terminate()
    etcd.process.wait()
    here = LocalHost("here", None)
    assert await stored_members(here, f"{tmp_path}/first") == members
    assert await stored_members(here, f"{tmp_path}/none") == ()


@pytest.mark.parametrize("etcd", ["true"], indirect=True)
async def test_a_port_that_fails_a_handshake_is_a_sign_of_life(etcd, host):
    member = EtcdPeer("1", "first", urls=(etcd.peer.replace("http:", "https:"),))
    await etcd.ctl("get", "key")
    assert await answering(host, None, member) == ["etcd member"]
    etcd.process.kill()
    etcd.process.wait()
    assert await answering(host, None, member) == []
