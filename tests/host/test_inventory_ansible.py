"""What Ansible cannot be asked: refusals, limits, and where kubehop is kinder than it is."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from kubehop.errors import InputError
from kubehop.host.inventory.reader import read_inventory
from kubehop.host.ssh.options import BASTION_KEY
from tests.host.inventory_cases import CASES, VAULT, users, write, yaml_hosts

SECRET = "secret: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00"


@pytest.fixture
def read(tmp_path):
    return lambda files: read_inventory(write(tmp_path, files))


def arguments(text):
    return {"hosts.yml": yaml_hosts(a=f"ansible_ssh_common_args: {text}")}


def listing(**variables):
    document = {"_meta": {"hostvars": {"a": variables}}, "web": {"hosts": ["a"]}}
    return {"list.json": json.dumps(document)}


def chain(length, form):
    return "v0: xx\n" + "".join(
        f"v{n + 1}: '{form.replace('V', f'v{n}')}'\n" for n in range(length)
    )


REFUSED = {
    "'nothing' is not defined. Define it": users(a="{{ nothing }}"),
    "'deep' is not defined": users("b: {c: 1}", a="x{{ [b.deep] }}"),
    "'unset' is not defined": users(a="{{ unset | mandatory }}"),
    "needs its own value": users("b: '{{ ansible_user }}'", a="{{ b }}"),
    "over 20 levels deep": users(chain(30, "{{ V }}"), a="{{ v30 }}"),
    "grows to over 1 MiB": users(chain(15, "{{ V }}" * 10), a="{{ v15 }}"),
    "multiplies only numbers": users(a="{{ 'a' * 10000000000 }}"),
    "the operator": users(a="{{ 9 ** 9 ** 9 }}"),
    "a loop": users(a="{% for x in 'ab' %}{{ x }}{% endfor %}"),
    "another file": users(a="{% include 'hosts.yml' %}"),
    "unsafe": users(a="{{ lookup.__globals__.os.name }}"),
    "only the lookup 'env', not 'file'": users("b: \"{{ lookup('file', 'x') }}\"", a="{{ b | d }}"),
    "no function 'now'": users("b: '{{ now() }}'", a="{{ b | default('x') }}"),
    "No filter named 'ipaddr'": users(a="{{ 1 | ipaddr }}"),
    "uses playbook_dir": users(a="{{ playbook_dir | default('.') }}"),
    "cannot fill in: expected token": users(a="{{ a b"),
    "cannot fill in: division by zero": users(a="{{ 1 / 0 }}"),
    "a mapping stands where text": users("b: {c: 1}", a="x{{ b }}"),
    "must be text or a number": {"hosts.yml": yaml_hosts(a="ansible_user: [a]")},
    "line 3: kubehop needs a value that is encrypted": users(SECRET, a="{{ secret | default(1) }}"),
    "json: kubehop needs a value that is encrypted": listing(ansible_user={"__ansible_vault": ""}),
    "is a vault": {"hosts": VAULT},
    "line 2: duplicate key 'ansible_user'": {
        "hosts": "a",
        "group_vars/all": "ansible_user: a\nansible_user: b",
    },
    "duplicate key 'login'": users("login: a\nlogin: b", a="{{ login }}"),
    "duplicate key 'a'": {"hosts.yml": "all:\n  hosts:\n    a: {ansible_port: 1}\n    a:"},
    "duplicate key 'all'": {"hosts.json": '{"all": {"hosts": "a"}, "all": {"hosts": "b"}}'},
    "must be a whole number": {"hosts": "a\n[all:vars]\nansible_group_priority=high"},
    "option -Z not recognized": arguments("-Z"),
    "option -F requires argument": arguments("-F"),
    "'%p' belongs to no option": arguments("-o ProxyCommand=nc %p"),
    "has no value": arguments("-o Compression"),
    "User takes one value": arguments("-o 'User a b'"),
    "proxycommand holds a character": arguments("\"-o 'ProxyCommand=a\\nb'\""),
    "the address holds a character": listing(ansible_host="a\ud800"),
    "must be a list of names": {"list.json": '{"_meta": {}, "web": {"hosts": [1]}}'},
    "Correct the TOML": {"hosts.toml": "[a"},
    "all must be a mapping": {"hosts": "a", "group_vars/all": "ansible_user=ops"},
    "does not fit its type": {"hosts.yml": "all: !!bool maybe"},
    "prod lists no hosts. .*id, line 1": {"prod/id": "a key"},
    "typo, line 2: expected NAME=VALUE": {"prod/good": "a", "prod/typo": "[web]\nb user"},
    "typo, line 1: expected NAME=VALUE": {"prod/good": "a", "prod/typo": "b ansible_user ops"},
    "cloud.py is a script": {"prod/hosts": "a", "prod/cloud.py": "#!/bin/false"},
    "over 100 folders deep": {"hosts": "a", f"group_vars/all/{'a/' * 101}b": ""},
}


@pytest.mark.parametrize(("message", "files"), REFUSED.items(), ids=list(REFUSED))
def test_a_refusal_names_its_cause(read, message, files):
    with pytest.raises(InputError, match=message):
        read(files)


def test_no_command_is_run(read, tmp_path):
    command = f"touch {tmp_path}/ran"
    for files in (
        users(a=f"{{{{ lookup('pipe', '{command}') }}}}"),
        {"s": f"#!/bin/sh\n{command}"},
    ):
        with pytest.raises(InputError, match=r"runs only the lookup|does not run"):
            read(files)
    assert not (tmp_path / "ran").exists()


def test_a_link_back_to_its_own_folder(tmp_path):
    inventory = write(tmp_path, {"prod/hosts": "a"})
    (inventory / "again").symlink_to(".")
    with pytest.raises(InputError, match="again is a link to a folder that holds it"):
        read_inventory(inventory)


def test_what_is_not_needed_may_be_unreadable(read):
    variables = f"{SECRET}\nbroken: '{{{{ a b'\nip: '{{{{ ansible_default_ipv4.address }}}}'"
    (host,) = read(users(variables, a="ops") | {"group_vars/all/vault": VAULT}).hosts
    assert (host.options, host.aliases) == ({"user": ["ops"]}, {"a"})


def test_the_vaults_that_may_set_a_nodes_login(read, tmp_path):
    vaults = ["host_vars/a.yml", "group_vars/web/vault.yml", "host_vars/b", "group_vars/unused"]
    inventory = read({"hosts": "b\nc\n[web]\na", **dict.fromkeys(vaults, VAULT)})

    def named(node):
        doubt = inventory.doubt(node, None)
        return [vault for vault in vaults if f"{tmp_path}/{vault}" in doubt]

    assert named("a") == vaults[:2]
    assert named("unlisted") == vaults[:3]
    assert inventory.doubt("c", None) is None


def test_the_bastions_vault_may_set_the_login_of_each_node(read):
    inventory = read({"hosts": "a\nbastion", "host_vars/bastion.yml": VAULT})
    assert "host_vars/bastion.yml" in inventory.doubt("a", None)


def test_a_name_that_the_locale_cannot_spell(read, monkeypatch):
    monkeypatch.setattr(os, "fsencode", lambda text: text.encode("ascii"))
    with pytest.raises(InputError, match="identityfile holds a character that this locale lacks"):
        read({"hosts": "a ansible_private_key_file=/keys/josé"})


def test_a_node_matches_an_ip_that_is_a_template(read):
    inventory = read({"hosts": "a last=7\n[all:vars]\nip=10.0.0.{{ last }}"})
    assert inventory.find("renamed", "10.0.0.7").name == "a"


def test_text_from_a_cloud_is_no_template(read):
    (host,) = read(listing(ansible_user={"__ansible_unsafe": "{{1}}"})).hosts
    assert host.options == {"user": ["{{1}}"]}


def test_a_folder_of_kubespray_shows_no_secret_as_a_host(tmp_path):
    files = {"k/inventory.ini": "a", "k/credentials/key": "0123abc", "k/old.creds": "0123abd"}
    inventory = write(tmp_path, files)
    (inventory / "network.png").write_bytes(b"\x89PNG\0")
    assert [host.name for host in read_inventory(inventory).hosts] == ["a"]


def test_an_inventorys_own_proxy_comes_before_its_bastion(read):
    text = "a ansible_ssh_args='-o ProxyCommand=nc'\nb\nbastion ansible_private_key_file=/key"
    assert [host.options for host in read({"hosts": text}).hosts] == [
        {"proxycommand": ["nc"]},
        {"proxyjump": ["bastion"], BASTION_KEY: ["/key"]},
    ]


def test_options_are_plain_values_or_as_ssh_takes_them(read):
    text = """-o 'IdentityFile="/a b"' -i /c -o 'UserKnownHostsFile="/d e"' -A -tt -L 1:a:2 -C"""
    (host,) = read(
        {"hosts.yml": yaml_hosts(a=f"ansible_ssh_args: {text}\nansible_ssh_timeout: 7")}
    ).hosts
    assert host.options == {
        "identityfile": ["/a b", "/c"],
        "userknownhostsfile": ['"/d e"'],
        "compression": ["yes"],
        "connecttimeout": ["7"],
    }


@pytest.mark.parametrize("name", ["prod", "prod/hosts"])
def test_relative_files_are_also_found_by_the_inventory(tmp_path, name):
    text = "a ansible_private_key_file=own-key ansible_ssh_args='-F own.cfg'"
    write(tmp_path, {"prod/hosts": text, "prod/own-key": "a key", "prod/own.cfg": ""})
    (host,) = read_inventory(tmp_path / name).hosts
    assert host.options == {"identityfile": [str(tmp_path / "prod/own-key")]}
    assert host.ssh_config == tmp_path / "prod/own.cfg"


@pytest.mark.parametrize(
    ("other", "shared"), [("-F/one", Path("/one")), ("-F/two", None), ("-q", None)]
)
def test_the_ssh_config_that_all_hosts_share(read, other, shared):
    inventory = read({"hosts": f"a ansible_ssh_args=-F/one\nb ansible_ssh_args={other}"})
    assert inventory.shared_ssh_config == shared


def test_a_listing_from_a_pipe():
    source, sink = os.pipe()
    with os.fdopen(sink, "w") as writer:
        writer.write(listing(ansible_user="ops")["list.json"])
    with os.fdopen(source):
        assert read_inventory(Path(f"/dev/fd/{source}")).shared == {"user": ["ops"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("case", CASES)
def test_files_from_windows_mean_the_same(tmp_path, case, encoding):
    inventory = write(tmp_path, CASES[case])
    plain = read_inventory(inventory)
    for name, text in CASES[case].items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert read_inventory(inventory) == plain


@pytest.mark.parametrize("case", CASES)
def test_damaged_files_are_read_or_refused(tmp_path, case):
    chance, files = random.Random(0), CASES[case]
    inventory = write(tmp_path, files)
    damages = [*"{}[]()'\"\\:|#\n -=%.1", "{{", "!unsafe ", "!vault ", "*a", "&a ", "<<: ", "~"]
    for _ in range(25):
        name = chance.choice(list(files))
        text, at = files[name], chance.randrange(len(files[name]))
        damaged = text[:at] + chance.choice(damages) + text[at + chance.choice([0, 1, 5]) :]
        (tmp_path / name).write_text(damaged)
        with suppress(InputError):
            assert read_inventory(inventory).hosts
        (tmp_path / name).write_text(text)
