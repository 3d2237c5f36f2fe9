"""A run's way to a node, against a real sshd behind a relay that the test can cut."""

import asyncio
import os
import signal

import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host import retrying as patient
from kubehop.host.retrying import RetryingHost
from kubehop.host.transport import CommandError
from tests.host.real_sshd import fleet, sshd  # noqa: F401
from tests.loopback import free_ports, node_program

pytestmark = pytest.mark.real


@pytest.fixture
def nodes(fleet, monkeypatch):  # noqa: F811
    monkeypatch.setattr(patient, "_PAUSE", 0.01)
    return fleet


def watched(fleet_, **options):
    tries = []
    host = fleet_.host("cp1", "127.0.0.1")
    return RetryingHost(host, lambda *call: tries.append(call), **options), tries


async def test_a_dropped_command_runs_again_with_its_input(nodes, sshd, tmp_path):  # noqa: F811
    relay = tmp_path / "relay"
    socat = " ".join(node_program(sshd.node_root, "socat1"))
    relay.write_text(f'echo $$ > {relay}.pid; exec {socat} - "TCP:$1:$2"')
    script = 'if mkdir "$1"; then sleep 60; fi; cat'
    async with nodes(f"Host 127.*\n ProxyCommand sh {relay} %h %p") as each:
        host, tries = watched(each)
        running = asyncio.create_task(host.run(script, "/run/once", stdin=b"input"))
        await each.host("cp1", "127.0.0.1").run("until [ -e /run/once ]; do sleep 0.05; done")
        os.kill(int((tmp_path / "relay.pid").read_text()), signal.SIGKILL)
        assert (await running).text == "input"
    assert tries == [("cp1", script, ("/run/once",))] * 2


async def test_a_node_that_stays_away_is_given_up(nodes):
    async with nodes(f"Port {free_ports(1)[0]}") as each:
        host, tries = watched(each, retry_seconds=0.2)
        with pytest.raises(UnreachableError, match="Connection refused"):
            await host.run("true")
    assert len(tries) > 1


@pytest.mark.parametrize(
    ("user", "script", "timeout", "error", "message"),
    [
        ("root", "exit 7", 60, CommandError, "status 7"),
        ("root", "sleep 60", 0.1, UnreachableError, "no result"),
        ("asks", "true", 60, RefusedError, "cannot become root"),
        ("absent", "true", 60, RefusedError, "authentication"),
    ],
)
async def test_a_lasting_failure_surfaces_at_once(nodes, user, script, timeout, error, message):
    async with nodes(user=user) as each:
        host, tries = watched(each)
        with pytest.raises(error, match=message):
            await host.run(script, timeout=timeout)
    assert len(tries) == 1
