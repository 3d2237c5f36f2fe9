"""Where SSH goes, by what the real `ssh -G` says."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubehop.errors import InputError, RefusedError
from kubehop.host.login.envelope import Marked
from kubehop.host.ssh.transport import SshOptions, SshTransport

pytestmark = pytest.mark.real


def route_of(options, name="cp1", address="192.0.2.1"):
    async def decide():
        async with SshTransport(options) as transport:
            return transport.route(name, address, {})

    return asyncio.run(decide())


@pytest.fixture
def route(tmp_path):
    def resolve(text, encoding="utf-8", **node):
        (tmp_path / "config").write_bytes(f"{text}\nHost *\nUser all".encode(encoding))
        return route_of(SshOptions(tmp_path / "config"), **node)

    return resolve


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "all@192.0.2.1:22"),
        ("Host cp1\nHostName far\nPort=2222", "all@far:2222"),
        ("Host cp?\nHostName %h.example", "all@cp1.example:22"),
        ("Host cp1\nProxyJump gate", "all@cp1:22"),
        ("Host cp1\nProxyJump none", "all@192.0.2.1:22"),
        ("Host cp1\nUser named\nHost 192.0.2.*\nPort 23\nUser later", "named@192.0.2.1:23"),
        ("Host * !gate\nProxyJump gate\nHostName %h.example", "all@192.0.2.1:22"),
        ("Host 192.0.2.1\nHostName public", "all@public:22"),
        ("Host 192.0.2.*\nUser first\nHost cp1\nUser named", "named@192.0.2.1:22"),
        ("Host *p*\nUser ops\nProxyJump gate\nHost gate\nPort 2", "ops@cp1:22"),
        ("Host *.*.*.*\nUser ops", "ops@192.0.2.1:22"),
        ("Host cp1\nHostName cp1", "all@cp1:22"),
        ("Host cp1\nPort 22\nHost 192.0.2.*\nPort 23\nUser ops", "ops@192.0.2.1:22"),
        ('Host cp1\nSetEnv A="b c"\nRemoteForward 1080\nEscapeChar ^]', "all@192.0.2.1:22"),
        ("Match final host 192.0.2.1\nPort 23", "all@192.0.2.1:23"),
        ("Match host 192.0.2.* !localuser nobody\nPort 23", "all@192.0.2.1:23"),
        ('Match exec "test %h = other"\nPort 23\nMatch all\nPort 24', "all@192.0.2.1:24"),
        ('Host cp1 # it\'s first\n\tHostName "far" # moved', "all@far:22"),
    ],
)
def test_where_ssh_goes(route, text, expected):
    assert str(route(text)) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(route, encoding):
    assert route("Host cp1\r\n HostName far\r\n", encoding=encoding).host == "far"


def test_an_entry_for_the_name_can_take_the_node_off_the_common_bastion(route):
    common = "Host * !gate\nProxyJump gate"
    assert str(route(common).jump) == "all@gate:22"
    assert route(f"Host cp1\nProxyJump none\n{common}").jump is None
    assert route("Host cp1\nProxyJump none\nHost 192.*\nProxyJump gate").jump is None
    assert str(route("Host cp1\nUser me\nHost 192.*\nProxyJump gate").jump) == "all@gate:22"


def test_the_files_of_the_addresss_entry_may_have_spaces(route):
    found = route(
        'Host cp1\nUser me\nHost 192.*\nIdentityFile "/a key"\nUserKnownHostsFile "/my hosts" /more'
    )
    assert (found.key_files, str(found.known_hosts)) == (("/a key",), "/my hosts")
    assert '-ouserknownhostsfile="/my hosts" "/more"' in found.arguments


def test_the_file_of_an_inventory_serves_unless_one_is_given(tmp_path):
    for name in ("listed", "given"):
        (tmp_path / name).write_text(f"User {name}")
    (hosts := tmp_path / "hosts").write_text(f"cp1 ansible_ssh_common_args='-F {tmp_path}/listed'")
    assert route_of(SshOptions(inventory=hosts)).user == "listed"
    assert route_of(SshOptions(inventory=hosts), "unlisted").user == "listed"
    assert route_of(SshOptions(tmp_path / "given", inventory=hosts)).user == "given"


def test_a_chain_of_jumps(route):
    jump = route("Host cp1\nProxyJump a@first:1,[2001:db8::1]:2\nProxyCommand ignored").jump
    assert (str(jump), str(jump.jump)) == ("all@[2001:db8::1]:2", "a@first:1")


@pytest.mark.parametrize("text", ["a;b", "$(id)", "-oX", "%h", "../x", "a b", "a\n", "fe80::1%$x"])
def test_a_name_or_address_that_is_not_one_is_refused(route, text):
    for node in ({"name": text}, {"address": text}):
        with pytest.raises(RefusedError, match="neither a host name nor an IP address"):
            route("", **node)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nPort high", "/config line 2: Bad port 'high'"),
        ("HostName", "/config line 1"),
        ("Host cp1\n\xa0Port 23", "line 2: .*<no-break space>port"),
        ("ProxyJump gate", "loop|back to itself"),
        ("Host cp1 two\nProxyJump one\nHost one\nProxyJump two", "back to itself"),
        ("Host cp1\nProxyJump gate:x", "ProxyJump"),
    ],
)
def test_a_broken_file(route, text, message):
    with pytest.raises(InputError, match=message):
        route(text)


def test_an_included_file_with_a_byte_order_mark(route, tmp_path):
    (included := tmp_path / "included").write_text("Host cp1", "utf-8-sig")
    included.chmod(0o600)
    with pytest.raises(InputError, match=r"included: line 1: .*<byte-order mark>host"):
        route(f"Include {included}")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        route_of(SshOptions(tmp_path / "absent"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\x01", b"\x01ma", b"x"])).map(b"".join), st.integers(1, 9))
def test_output_is_found_between_the_marks_however_it_is_cut(body, size):
    marked, data = Marked(b"\x01mark"), b"hello\x01\x01mark(" + body + b"\x01mark)bye"
    assert b"".join(marked.feed(data[at : at + size]) for at in range(0, len(data), size)) == body


def test_without_ssh_the_error_says_what_to_install(route, tmp_path, monkeypatch):
    (tmp_path / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RefusedError, match="Install OpenSSH's client"):
        route("")
