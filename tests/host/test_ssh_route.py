from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubehop.errors import InputError, RefusedError
from kubehop.host.login.envelope import Marked
from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.route import route_to_node


@pytest.fixture
def route(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()

    def resolve(text, name="cp1", address="192.0.2.1", encoding="utf-8"):
        (tmp_path / ".ssh/config").write_bytes(f"{text}\nHost *\nUser all".encode(encoding))
        return route_to_node(SshConfig(tmp_path / ".ssh/config"), name, address, {})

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
        ("Host 192.* !cp1\nPort 23", "all@192.0.2.1:22"),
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


def test_included_files_apply_in_order_and_end_their_own_entries(route, tmp_path):
    (tmp_path / ".ssh/b.conf").write_text("Host cp1\nPort 2\nHost other")
    (tmp_path / ".ssh/a.conf").write_text("Host cp1\nPort 1\nIdentityFile ~/%r-%p")
    found = route("Include *.conf\nUser after")
    assert (str(found), found.key_files) == ("after@192.0.2.1:1", (Path(tmp_path, "after-1"),))


def test_the_default_file_is_the_users(route):
    route("Host cp1\nHostName far")
    assert route_to_node(SshConfig(None), "cp1", None, {}).host == "far"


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
        ("\nPort ssh", "line 2: 'ssh' is not a port"),
        ("HostName", "line 1: expected"),
        ('User "me', "line 1: a quote"),
        ("Include config", "loop"),
        ("ProxyJump gate", "back to itself"),
        ("Host cp1\nProxyJump gate:x", "malformed"),
        ("Match localnetwork 10.0.0.0/8", "cannot evaluate"),
    ],
)
def test_a_broken_file(route, text, message):
    with pytest.raises(InputError, match=message):
        route(text)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        SshConfig(tmp_path / "absent")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\x01", b"\x01ma", b"x"])).map(b"".join), st.integers(1, 9))
def test_output_is_found_between_the_marks_however_it_is_cut(body, size):
    marked, data = Marked(b"\x01mark"), b"hello\x01\x01mark(" + body + b"\x01mark)bye"
    assert b"".join(marked.feed(data[at : at + size]) for at in range(0, len(data), size)) == body


def test_a_user_with_no_name_can_connect(route, monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr("getpass.getuser", nameless)
    assert route("Host cp1\nHostName %h.example").host == "cp1.example"
