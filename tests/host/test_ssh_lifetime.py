"""How many ssh processes a run has, and that none outlives it."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from kubehop.host.ssh import pool
from kubehop.lab.shell import wait_for
from tests.host.real_sshd import fleet, sshd  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.real

BEHIND_A_BASTION = "Host w*\n HostName 127.0.0.1\n ProxyJump gate\nHost gate\n HostName ::1"
BUSY = """
import asyncio, sys
from pathlib import Path
from kubehop.host.ssh.transport import SshOptions, SshTransport

async def main():
    async with SshTransport(SshOptions(Path(sys.argv[1]))) as nodes:
        await nodes.host("w1", None).run("true")
        async for _ in nodes.host("w2", None).stream("echo; sleep 600"):
            print("busy", flush=True)

asyncio.run(main())
"""


@pytest.fixture
def folder(monkeypatch):
    """The folder for temporary files. Its path is short enough for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        monkeypatch.setattr(tempfile, "tempdir", path)
        monkeypatch.setenv("TMPDIR", path)
        yield Path(path)


def processes(folder):
    """The command lines that name the folder."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found.append(file.read_text(errors="replace").split("\0"))
    return [words for words in found if any(str(folder) in word for word in words)]


def masters(folder):
    return [words for words in processes(folder) if words[:2] == ["ssh", "-N"]]


def wait_until_nothing_is_left(folder):
    wait_for(lambda: "".join(map(str, [*processes(folder), *folder.iterdir()])), seconds=60)


async def test_a_run_that_ends_leaves_nothing(fleet, folder):
    async with fleet(BEHIND_A_BASTION) as nodes:
        await nodes.host("w1", None).run("true")
        assert len(masters(folder)) == 2
    assert masters(folder) == []
    wait_until_nothing_is_left(folder)


def test_a_run_that_is_killed_leaves_nothing(fleet, folder, tmp_path):
    fleet(BEHIND_A_BASTION)
    command = [sys.executable, "-c", BUSY, tmp_path / "config"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as run:
        assert run.stdout.readline() == b"busy\n"
        assert len(masters(folder)) == 3
        os.killpg(run.pid, signal.SIGKILL)
    wait_until_nothing_is_left(folder)


async def test_more_nodes_than_connections_take_turns(fleet, folder, monkeypatch):
    monkeypatch.setattr(pool, "MAX_CONNECTIONS", 2)
    count = "touch /run/turn.$1; sleep 0.2; ls /run/turn.* | wc -l; rm /run/turn.$1"
    async with fleet() as nodes:
        hosts = [nodes.host(f"w{number}", "127.0.0.1") for number in range(6)]
        results = await asyncio.gather(*(host.run(count, host.name) for host in hosts))
        assert max(int(result.text) for result in results) <= 2
        wait_for(lambda: None if len(masters(folder)) == 2 else "idle ones to close", seconds=60)
        assert (await hosts[0].run("echo again")).text == "again\n"
