"""Becoming root with the real sudo, over the real sshd and on the machine itself."""

import asyncio
import hashlib
import ssl
import subprocess
import sys

import pytest

from kubehop.errors import InputError, RefusedError, UnreachableError
from kubehop.host.mirror.cache import Cache
from kubehop.host.mirror.client import Mirror
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.host.transport import CommandError, Result
from tests.host.real_sshd import PASSWORD, fleet, sshd, whoami  # noqa: F401
from tests.loopback import http_server, self_signed
from tests.plan.example import NEW, cluster

# ruff: noqa: F811
pytestmark = pytest.mark.real

DATA = b"first line\n" + bytes(range(256)) * 2000
AS_A_USER_ON_THE_NODE = """
import asyncio, os, sys
from kubehop.host.login.local_host import LocalHost
from kubehop.host.login.sudo import SudoPassword

async def main(root, user, password):
    host = LocalHost("cp1", SudoPassword(password))
    await host.run("true")  # Python's own modules are out of reach from here on.
    os.chroot(root)
    os.setuid(int((await host.run('id -u "$1"', user)).text))
    print((await host.run('echo "$SUDO_USER $(id -u)"; cat', stdin=b"input")).text, end="")

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("user", ["asks", "ops", "root", "console", "both"])
async def test_input_is_whole_whether_or_not_sudo_asks(fleet, user):
    async with fleet(user=user, sudo_password=PASSWORD) as nodes:
        runs = [nodes.host("cp1", "127.0.0.1").run("id -u; cat", stdin=DATA) for _ in range(3)]
        results = await asyncio.gather(*runs)
    assert {(each.stdout, each.stderr) for each in results} == {(b"0\n" + DATA, "")}


async def test_with_requiretty_the_streams_and_the_status_stay_apart(fleet):
    async with fleet(user="console") as nodes:
        host = nodes.host("cp1", "127.0.0.1")
        assert b"".join([chunk async for chunk in host.stream("id -u")]) == b"0\n"
        result = await host.run("cat; echo broke >&2; exit 7", stdin=DATA, check=False)
    assert result == Result(7, DATA, "broke\n")


async def test_no_process_shows_the_password(fleet):
    look = "mount -t proc proc /proc; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; umount /proc"
    async with fleet(user="asks", sudo_password=PASSWORD) as nodes:
        seen = (await nodes.host("cp1", "127.0.0.1").run(look)).text
    assert "sudo\0-S" in seen
    assert PASSWORD not in seen + repr(SshOptions(sudo_password=PASSWORD))


async def test_a_wrong_password_is_tried_on_one_node_only(fleet):
    async with fleet(user="asks", sudo_password="wr0ng") as nodes:
        runs = [nodes.host(f"w{n}", "127.0.0.1").run("cat", stdin=DATA) for n in range(3)]
        said = list(map(str, await asyncio.gather(*runs, return_exceptions=True)))
    assert all("sudo rejected the password" in each and "wr0ng" not in each for each in said)
    assert sum("not tried here" in each for each in said) == 2


async def test_the_right_password_of_a_user_without_rights(fleet):
    with pytest.raises(RefusedError, match=r"cp1: cannot become root .*not in the sudoers"):
        await whoami(fleet(user="guest", sudo_password=PASSWORD))


def test_a_password_that_sudo_cannot_read(fleet):
    with pytest.raises(InputError, match="line break"):
        fleet(sudo_password="two\nlines")


async def test_a_staged_binary_runs_though_nothing_in_tmp_can(fleet, tmp_path):
    node, program = cluster().nodes[0], b"#!/bin/sh\necho ran\n"
    file = tmp_path / f"release/v{NEW}/bin/linux/{node.arch}/kubeadm"
    file.parent.mkdir(parents=True)
    file.write_bytes(program)
    file.with_suffix(".sha256").write_text(hashlib.sha256(program).hexdigest())
    async with fleet(user="asks", sudo_password=PASSWORD) as nodes:
        host = nodes.host("cp1", "::1")
        path = await Cache(Mirror(str(tmp_path))).stage(host, node, NEW, "kubeadm")
        result = await host.run('"$1"; cp "$1" /tmp/copy; /tmp/copy', path, check=False)
    assert (result.text, result.status) == ("ran\n", 126)


@pytest.mark.parametrize("user", ["asks", "ops"])
def test_on_the_node_itself_through_sudo(sshd, user):
    inside = ["nsenter", f"--target={sshd.pid}", "--mount", sys.executable, "-c"]
    command = [*inside, AS_A_USER_ON_THE_NODE, sshd.folder / "scratch/root", user, PASSWORD]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == f"{user} 0\ninput", done.stderr


@pytest.fixture
def local(tmp_path):
    (tmp_path / "empty").touch()
    return SshTransport(SshOptions(tmp_path / "empty", local_node="cp1")).host("cp1", None)


async def test_on_the_node_itself_as_root(local, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "the operator's")
    result = await local.run('printf %s "$1$KUBECONFIG"; cat', "a 'b'", stdin=DATA)
    assert result.stdout == b"a 'b'" + DATA
    assert b"".join([chunk async for chunk in local.stream("echo one; echo two")]) == b"one\ntwo\n"
    with pytest.raises(CommandError, match=r"cp1: .* status 7: broke"):
        await local.run("echo broke >&2; exit 7", stdin=DATA)
    with pytest.raises(UnreachableError, match=r"cp1: .*no result in 0.2 s"):
        await local.run("sleep 600", timeout=0.2)


async def test_the_certificate_that_the_node_itself_sees(local, tmp_path):
    certificate, key = self_signed(tmp_path, "served")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http_server(lambda _: (200, b""), tls) as port:
        served = await local.served_certificate("127.0.0.1", port)
    assert served == ssl.PEM_cert_to_DER_cert(certificate.read_text())
    with pytest.raises(UnreachableError, match=r"cp1: no certificate.*refused"):
        await local.served_certificate("127.0.0.1", port)
