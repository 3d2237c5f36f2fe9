"""The ways in which people log in, against a real sshd."""

import os
import pty
import select
import shutil
import sys

import pytest

from kubehop.errors import RefusedError
from tests.host.real_sshd import (  # noqa: F401
    PASSWORD,
    agent,
    certify,
    fleet,
    keygen,
    new_key,
    sshd,
    whoami,
)

# ruff: noqa: F811
pytestmark = pytest.mark.real

ON_A_TERMINAL = """
import asyncio, sys
from pathlib import Path
from kubehop.host.ssh.transport import SshOptions, SshTransport

async def main():
    async with SshTransport(SshOptions(Path(sys.argv[1]))) as nodes:
        runs = (nodes.host(f"w{number}", None).run("id -un") for number in range(3))
        print(*(result.text.strip() for result in await asyncio.gather(*runs)))

asyncio.run(main())
"""


@pytest.mark.parametrize("entries", ["", "IdentitiesOnly yes"])
async def test_a_locked_key_is_used_through_the_agent(fleet, sshd, tmp_path, monkeypatch, entries):
    locked = shutil.copy(sshd.key, tmp_path / "locked")
    keygen("-p", "-a", 1, "-N", "phrase", "-f", locked)
    with pytest.raises(RefusedError, match=r"cp1: authentication as root@.* refused.*ssh-add"):
        await whoami(fleet(entries, key=locked))
    with agent(tmp_path / "a", sshd.key) as socket:
        monkeypatch.setenv("SSH_AUTH_SOCK", socket)
        assert await whoami(fleet(entries, key=locked)) == "root"


async def test_seven_other_keys_in_the_agent(fleet, sshd, tmp_path):
    others = [new_key(tmp_path / f"other{number}") for number in range(7)]
    with agent(tmp_path / "a", *others, sshd.key) as socket:
        assert await whoami(fleet(f"IdentityAgent {socket}")) == "root"


async def test_a_certificate_in_the_agent_with_identities_only(fleet, sshd, tmp_path):
    key = new_key(tmp_path / "own")
    certify(sshd.authority, key, "root")
    with agent(tmp_path / "a", key) as socket:
        key.unlink()
        entries = f"IdentityAgent {socket}\nIdentitiesOnly yes"
        assert await whoami(fleet(entries, key=key)) == "root"


async def test_a_certificate_file_whose_key_is_in_the_agent(fleet, sshd, tmp_path):
    key = new_key(tmp_path / "own")
    with agent(tmp_path / "a", key) as socket:
        certificate = certify(sshd.authority, key, "root")
        entries = f"IdentityAgent {socket}\nCertificateFile {certificate}"
        assert await whoami(fleet(entries, key=tmp_path / "absent")) == "root"


async def test_the_users_id_in_the_agents_path(fleet, sshd, tmp_path):
    with agent(tmp_path / f"a{os.getuid()}", sshd.key):
        entries = f"IdentityAgent {tmp_path}/a%i"
        assert await whoami(fleet(entries, key=tmp_path / "absent")) == "root"


async def test_match_final_comes_after_the_users_own_entries(fleet):
    assert await whoami(fleet("Match final all\n User guest\n Port 1")) == "root"


def behind_two_factors(sshd):
    return (
        "Host w* cp1\n HostName 127.0.0.1\n ProxyJump gate\n"
        f"Host gate\n HostName ::1\n User asks\n Port {sshd.two_factors}"
    )


def test_a_bastion_asks_for_its_second_factor_once(fleet, sshd, tmp_path):
    fleet(behind_two_factors(sshd))
    child, terminal = pty.fork()
    if not child:
        os.execv(sys.executable, [sys.executable, "-c", ON_A_TERMINAL, str(tmp_path / "config")])

    def read_until(end):
        said = b""
        while end not in said:
            assert select.select([terminal], [], [], 120)[0], said
            said += os.read(terminal, 4096)
        return said

    try:
        read_until(b"Password: ")
        os.write(terminal, f"{PASSWORD}\n".encode())
        assert read_until(b"root root root").split() == [b"root"] * 3
    finally:
        os.close(terminal)
        os.waitpid(child, 0)


async def test_with_no_terminal_nothing_waits_for_an_answer(fleet, sshd):
    with pytest.raises(RefusedError, match="at the bastion, authentication as asks@"):
        await whoami(fleet(behind_two_factors(sshd)))
