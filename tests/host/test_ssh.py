"""Against OpenSSH's sshd, chrooted into a throwaway copy of a lab node's file system."""

import asyncio
import hashlib
import os
import random
import shutil
import ssl

import httpx
import pytest

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.host.transport import MAX_OUTPUT, CommandError
from tests.host.inventory_cases import VAULT, write
from tests.host.real_sshd import agent, fleet, sshd, whoami  # noqa: F401
from tests.loopback import free_ports, http_server, listening, node_program, self_signed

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
    shutil.copy(sshd.key, tmp_path / "own")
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


@pytest.mark.parametrize(
    ("user", "message"),
    [("asks", "password is required.*NOPASSWD"), ("locked", "ran no command.*not available")],
)
async def test_an_account_that_cannot_run_as_root(fleet, user, message):
    with pytest.raises(RefusedError, match=f"cp1: .*{message}"):
        await whoami(fleet(user=user))


async def test_a_vault_is_no_obstacle_but_a_failed_login_names_it(fleet, tmp_path):
    hosts = write(tmp_path, {"hosts": "cp1", "group_vars/all/vault.yml": VAULT})
    assert await whoami(fleet(inventory=hosts)) == "root"
    advice = r"(?s)cp1: .*login may be set in \S+/all/vault.yml.*ansible-inventory"
    with pytest.raises(RefusedError, match=advice):
        await whoami(fleet("User absent", inventory=hosts))
    with pytest.raises(UnreachableError, match=advice):
        await whoami(fleet(f"Port {free_ports(1)[0]}", inventory=hosts))


async def test_no_route(fleet):
    (closed,) = free_ports(1)
    with pytest.raises(
        UnreachableError, match=f"cp1: cannot reach .*:{closed}: Connection refused"
    ):
        await whoami(fleet(f"Port {closed}"))
    with pytest.raises(UnreachableError, match="cp1: at the bastion, cannot reach"):
        await whoami(fleet(f"Host 127.0.0.1\n ProxyJump [::1]:{closed}"))


async def test_a_bastion_that_forbids_forwarding_says_so(fleet, sshd):
    with pytest.raises(UnreachableError, match=r"cp1: cannot reach .* administratively prohibited"):
        await whoami(fleet(f"Host cp1\n HostName ::1\n ProxyJump 127.0.0.1:{sshd.hardened}"))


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


async def test_a_script_may_end_with_the_status_that_ssh_fails_with(host):
    assert (await host.run("exit 255", check=False)).status == 255


async def test_neither_the_agent_nor_a_port_is_forwarded(fleet, sshd, tmp_path, monkeypatch):
    (port,) = free_ports(1)
    entries = f"ForwardAgent yes\nLocalForward {port} 127.0.0.1:{sshd.port}"
    with agent(tmp_path / "a", sshd.key) as socket:
        monkeypatch.setenv("SSH_AUTH_SOCK", socket)
        async with fleet(entries) as nodes:
            said = await nodes.host("cp1", "127.0.0.1").run('printf %s "${SSH_AUTH_SOCK:-}"')
            assert (said.text, listening(port)) == ("", False)


async def test_options_for_a_persons_own_logins_do_no_harm(fleet, tmp_path):
    entries = (
        f"ControlMaster auto\nControlPersist 10m\nControlPath {tmp_path}/own\nRequestTTY force\n"
        f"RemoteCommand tmux\nPermitLocalCommand yes\nLocalCommand touch {tmp_path}/own\n"
        "ForkAfterAuthentication yes\nStdinNull yes\nLogLevel QUIET"
    )
    async with fleet(entries) as nodes:
        assert (await nodes.host("cp1", "127.0.0.1").run("cat", stdin=b"\r\n")).stdout == b"\r\n"
        assert not (tmp_path / "own").exists()


async def test_the_api_tunnel_carries_requests_and_names_a_refusal(fleet, sshd):
    async def status(path):
        transport = httpx.AsyncHTTPTransport(uds=path)
        async with httpx.AsyncClient(transport=transport) as client:
            return (await client.get("http://api/")).status_code

    with http_server(lambda _: (200, b"")) as port:
        async with fleet() as nodes:
            async with nodes.tunnel("ops@[::1]", "127.0.0.1", port) as path:
                assert [await status(path), await status(path)] == [200, 200]
            with pytest.raises(RefusedError, match="will not forward"):
                async with nodes.tunnel(f"127.0.0.1:{sshd.hardened}", "127.0.0.1", port):
                    pass
