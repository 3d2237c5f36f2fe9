"""Against OpenSSH's sshd, chrooted into a throwaway copy of a lab node's file system."""

import asyncio
import hashlib
import os
import random
import ssl

import asyncssh
import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.host.transport import MAX_OUTPUT, CommandError
from tests.host.real_sshd import fleet, sshd, whoami  # noqa: F401
from tests.loopback import daemon, free_ports, http_server, node_program, self_signed

# ruff: noqa: F811

pytestmark = pytest.mark.real

CLIENT_PORT = 'set -- $SSH_CONNECTION; echo "$2"'


@pytest.fixture
async def host(fleet):
    async with fleet() as nodes:
        yield nodes.host("cp1", "127.0.0.1")


@pytest.mark.parametrize("user", ["root", "ops"])
async def test_arguments_and_input_arrive_unchanged_as_root(fleet, user):
    args = ["", "a b", "'\"\\", "$(id) `id` $HOME", "line\nbreak\n", "-n", "*", "é!{x}", "\x01"]
    data = bytes(range(256))
    async with fleet(user=user) as nodes:
        script = 'id -u; printf "%s\\0" "$0" "$@"; cat; printf warned >&2'
        result = await nodes.host("cp1", "127.0.0.1").run(script, *args, stdin=data)
    assert result.stdout == b"0\n" + "\0".join(["kubehop", *args, ""]).encode() + data
    assert result.stderr == "warned"


async def test_path_has_the_standard_folders_and_the_logins_own(fleet):
    async with fleet(user="ops") as nodes:
        result = await nodes.host("cp1", "127.0.0.1").run('printf %s "$PATH"')
    assert {"/usr/local/bin", "/usr/sbin", "/sbin", "/own"} <= set(result.text.split(":"))


async def test_failure_names_the_node_and_the_error_but_not_the_script(host):
    script = r'printf "it \033[2Jbroke\n" >&2; exit 7 # s3cret'
    with pytest.raises(CommandError) as caught:
        await host.run(script)
    assert str(caught.value) == "cp1: a command failed with status 7: it  [2Jbroke"
    assert caught.value.result == await host.run(script, check=False)


async def test_a_file_is_streamed_even_to_a_script_that_ignores_it(host, tmp_path):
    data = random.Random(0).randbytes(6 * 2**20)
    (tmp_path / "big").write_bytes(data)
    result = await host.run("sha256sum", stdin=tmp_path / "big")
    assert result.text.split()[0] == hashlib.sha256(data).hexdigest()
    assert (await host.run("exit 3", stdin=tmp_path / "big", check=False)).status == 3


async def test_too_much_output_is_refused(host):
    with pytest.raises(RefusedError, match="over 64 MiB"):
        await host.run('head -c "$1" /dev/zero', str(MAX_OUTPUT + 1))


async def test_stream_gives_output_before_the_script_ends(host):
    chunks = host.stream("echo one; until [ -e /run/go ]; do sleep 0.05; done; echo two; exit 4")
    assert await anext(chunks) == b"one\n"
    await host.run("touch /run/go")
    assert await anext(chunks) == b"two\n"
    with pytest.raises(CommandError, match="status 4"):
        await anext(chunks)


async def test_a_timeout_spares_other_commands_and_the_next_call_reconnects(host):
    before = await host.run(CLIENT_PORT)
    other = asyncio.create_task(host.run("until [ -e /run/end ]; do sleep 0.05; done; echo ok"))
    with pytest.raises(UnreachableError, match=r"cp1.*no result in 0.3 s"):
        await host.run("sleep 60", timeout=0.3)
    assert await host.run(f"touch /run/end; {CLIENT_PORT}") != before
    assert (await other).text == "ok\n"


async def test_a_lost_connection_is_unreachable_and_the_next_call_reconnects(fleet, tmp_path, sshd):
    relay = tmp_path / "relay"
    socat = " ".join(node_program(sshd.node_root, "socat1"))
    relay.write_text(f'echo $$ > {relay}.pid; echo noise >&2; exec {socat} - "TCP:$1:$2"')
    async with fleet(f"Host 127.*\n ProxyCommand sh {relay} %h %p") as nodes:
        host = nodes.host("cp1", "127.0.0.1")
        chunks = host.stream("echo started; sleep 60")
        await anext(chunks)
        os.kill(int((tmp_path / "relay.pid").read_text()), 9)
        with pytest.raises(UnreachableError, match="cp1"):
            await anext(chunks)
        assert (await host.run("echo back")).text == "back\n"


async def test_openssh_as_a_proxy_command(fleet, tmp_path):
    proxy = f"ssh -F {tmp_path}/config -o UserKnownHostsFile={tmp_path}/known -W %h:%p ::1"
    assert await whoami(fleet(f"Host 127.*\n ProxyCommand {proxy}")) == "root"


@pytest.mark.parametrize("port", ["port", "hardened"])
async def test_many_commands_queue_on_one_connection(fleet, sshd, port):
    async with fleet(f"Port {getattr(sshd, port)}") as nodes:
        runs = [nodes.host("cp1", "127.0.0.1").run(f"sleep 0.05; {CLIENT_PORT}") for _ in range(25)]
        assert len(set(await asyncio.gather(*runs))) == 1


async def test_many_nodes_share_one_login_to_the_bastion(fleet, sshd):
    entries = "Host w*\n HostName 127.0.0.1\n ProxyJump asks@gate\nHost gate\n HostName ::1"
    seen = len((sshd.folder / "log").read_text())
    async with fleet(entries) as nodes:
        results = await asyncio.gather(*(nodes.host(f"w{n}", None).run("id -u") for n in range(24)))
    assert [result.text for result in results] == ["0\n"] * 24
    assert (sshd.folder / "log").read_text()[seen:].count("Accepted publickey for asks") == 1


async def test_ipv6_address(fleet):
    assert await whoami(fleet(), "::1") == "root"


async def test_inventory_gives_address_and_user(fleet, tmp_path):
    (tmp_path / "hosts.ini").write_text("cp1 ansible_host=127.0.0.1 ansible_user=ops")
    assert await whoami(fleet(inventory=tmp_path / "hosts.ini"), None) == "ops"
    assert await whoami(fleet(inventory=tmp_path / "hosts.ini", user="root"), None) == "root"


@pytest.mark.parametrize(
    "text",
    [
        "cp1\nbastion ansible_host=::1\n[all:vars]\nansible_user=ops\nansible_private_key_file=own",
        "kind: KubeOneCluster\ncontrolPlane:\n  hosts:\n"
        "  - {privateAddress: 127.0.0.1, sshUsername: ops, sshPrivateKeyFile: own, bastion: '::1'}",
    ],
    ids=["Kubespray", "KubeOne"],
)
async def test_an_inventorys_key_opens_its_bastion_too(fleet, sshd, tmp_path, text):
    sshd.key.write_private_key(tmp_path / "own")
    (tmp_path / "hosts").write_text(text)
    nodes = fleet(inventory=tmp_path / "hosts", key=tmp_path / "absent")
    assert await whoami(nodes, "127.0.0.1") == "ops"


async def test_an_unlisted_node_gets_what_all_hosts_share_unless_ssh_config_says(fleet, tmp_path):
    hosts = tmp_path / "hosts"
    hosts.write_text("w1\nw2 ansible_port=1\n[all:vars]\nansible_user=ops")
    assert await whoami(fleet(inventory=hosts)) == "root"
    config = tmp_path / "config"
    config.write_text(config.read_text().replace(" User root\n", ""))
    assert await whoami(SshTransport(SshOptions(config=config, inventory=hosts))) == "ops"


@pytest.mark.parametrize("entries", ["", "IdentitiesOnly yes"])
async def test_a_locked_key_is_used_through_the_agent(fleet, sshd, tmp_path, monkeypatch, entries):
    sshd.key.write_private_key(tmp_path / "locked", "pkcs8-pem", passphrase="phrase")
    sshd.key.write_public_key(tmp_path / "locked.pub")
    with pytest.raises(RefusedError, match=r"cp1: authentication as root@.* refused.*ssh-add"):
        await whoami(fleet(entries, key=tmp_path / "locked"))
    socket = sshd.folder / f"agent{len(entries)}"
    program = node_program(sshd.node_root, "ssh-agent")
    with daemon([*program, "-D", "-a", socket], tmp_path / "log", socket.exists):
        async with asyncssh.connect_agent(str(socket)) as agent:
            await agent.add_keys([sshd.key])
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        assert await whoami(fleet(entries, key=tmp_path / "locked")) == "root"


@pytest.mark.parametrize(
    ("user", "message"),
    [("asks", "password is required.*NOPASSWD"), ("locked", "ran no command.*not available")],
)
async def test_an_account_that_cannot_run_as_root(fleet, user, message):
    with pytest.raises(RefusedError, match=f"cp1: .*{message}"):
        await whoami(fleet(user=user))


async def test_an_unknown_key_is_accepted_only_on_request_and_then_known(fleet, sshd, tmp_path):
    (tmp_path / "known").write_text("# no final newline")
    with pytest.raises(RefusedError, match=r"cp1: .*unknown.*--accept-new-host-keys") as caught:
        await whoami(fleet("StrictHostKeyChecking no"))
    assert sshd.host_key.get_fingerprint() in str(caught.value)
    assert await whoami(fleet(accept_new_host_keys=True)) == "root"
    assert await whoami(fleet()) == "root"


@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa"])
async def test_a_changed_key_is_never_accepted(fleet, sshd, tmp_path, kind):
    other = asyncssh.generate_private_key(kind).export_public_key().decode()
    (tmp_path / "known").write_text(f"[127.0.0.1]:{sshd.port} {other}")
    with pytest.raises(RefusedError, match=r"cp1: the host key .* has changed"):
        await whoami(fleet(accept_new_host_keys=True))


async def test_a_host_is_trusted_through_its_certificate(fleet, sshd, tmp_path):
    authority = sshd.authority.export_public_key().decode()
    (tmp_path / "known").write_text(f"@cert-authority * {authority}")
    assert await whoami(fleet()) == "root"


async def test_a_revoked_key_is_never_accepted(fleet, sshd, tmp_path):
    (tmp_path / "known").write_text(f"@revoked * {sshd.host_key.export_public_key().decode()}")
    with pytest.raises(RefusedError, match="revoked"):
        await whoami(fleet(accept_new_host_keys=True))


@pytest.mark.parametrize(("entries", "name"), [("HostKeyAlias pet", "pet"), ("", "cp1")])
async def test_a_key_is_found_by_alias_or_by_node_name(fleet, sshd, tmp_path, entries, name):
    (tmp_path / "known").write_text(f"{name} {sshd.host_key.export_public_key().decode()}")
    assert await whoami(fleet(entries)) == "root"


async def test_no_route(fleet):
    (closed,) = free_ports(1)
    with pytest.raises(
        UnreachableError, match=f"cp1: cannot reach .*:{closed}: Connection refused"
    ):
        await whoami(fleet(f"Port {closed}"))
    with pytest.raises(UnreachableError, match="cp1: at the bastion, cannot reach"):
        await whoami(fleet(f"Host 127.0.0.1\n ProxyJump [::1]:{closed}"))


async def test_served_certificate(fleet, host, sshd, tmp_path):
    certificate, key = self_signed(tmp_path, "served")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http_server(lambda _: (200, b""), tls) as port:
        served = await host.served_certificate("127.0.0.1", port)
        async with fleet(f"Port {sshd.hardened}") as nodes:
            assert (
                await nodes.host("cp1", "127.0.0.1").served_certificate("127.0.0.1", port) is None
            )
    assert served == ssl.PEM_cert_to_DER_cert(certificate.read_text())
    with pytest.raises(UnreachableError, match="cp1: no certificate"):
        await host.served_certificate("127.0.0.1", port)
