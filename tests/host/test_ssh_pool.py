"""The bounds on sessions and open connections, with stand-ins for ssh."""

import asyncio
import resource
import subprocess

import pytest

from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.pool import Pool, SharedConnection
from kubehop.host.ssh.scratch import Scratch


class Connection:
    def __init__(self, opened):
        self._opened = opened
        opened.add(self)

    @property
    def is_open(self):
        return self in self._opened

    def close(self):
        self._opened.discard(self)


class Fleet:
    """Counts what the users of one pool hold."""

    def __init__(self, nodes):
        self.pool, self.opened = Pool(), set()
        self.lines = [SharedConnection(self._log_in) for _ in range(nodes)]
        self.logins = self.sessions = self.most_sessions = self.most_open = 0

    async def _log_in(self):
        self.logins += 1
        self.most_open = max(self.most_open, len(self.opened) + 1)
        return Connection(self.opened)

    async def run_on(self, line):
        async with self.pool.using(line) as connection:
            self.sessions += 1
            self.most_sessions = max(self.most_sessions, self.sessions)
            await asyncio.sleep(0)
            self.sessions -= 1
            assert connection.is_open

    async def run_everywhere(self, commands=1):
        await asyncio.gather(*(self.run_on(line) for line in self.lines for _ in range(commands)))


@pytest.fixture(autouse=True)
def limits(monkeypatch):
    """The soft and the hard limit of open files."""
    now = [1024, 524288]

    def change(_, new):
        now[:] = new

    monkeypatch.setattr(resource, "getrlimit", lambda _: tuple(now))
    monkeypatch.setattr(resource, "setrlimit", change)
    return now


async def test_5000_nodes_take_turns(limits):
    fleet = Fleet(5000)
    await fleet.run_everywhere()
    assert fleet.most_open <= 240
    assert (fleet.most_sessions, len(fleet.opened)) == (100, 100)
    assert limits == [3968, 524288]


async def test_nodes_that_fit_log_in_once():
    fleet = Fleet(240)
    await fleet.run_everywhere()
    await fleet.run_everywhere()
    assert fleet.logins == 240


async def test_a_low_hard_limit_bounds_the_sessions_of_all_nodes_together(limits):
    limits[1] = 1024
    fleet = Fleet(100)
    await fleet.run_everywhere(commands=8)
    assert (fleet.most_sessions, fleet.most_open) == (56, 56)


def test_what_ssh_says_for_any_host_is_kept_for_shared_options_only(monkeypatch):
    asked = []

    def ssh(words, **_):
        asked.append(words[-1])
        return subprocess.CompletedProcess(words, 0, "", "")

    def questions(key):
        asked.clear()
        config.specific("w1", {"identityfile": [key]})
        return len(asked)

    monkeypatch.setattr(subprocess, "run", ssh)
    config = SshConfig(scratch := Scratch(), None, None)
    try:
        assert [questions("first"), questions("first")] == [2, 1]
        for number in range(100):
            questions(f"key{number}")
        assert questions("first") == 2
    finally:
        scratch.remove()
