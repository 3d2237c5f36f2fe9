"""kubehop logs in to each host of an inventory as real Ansible does.

`ssh -G` says what each side's arguments mean. It connects nowhere.
"""

import os
import shutil
import subprocess

import pytest

from kubehop.errors import InputError
from kubehop.host.inventory.reader import read_inventory
from tests.host import real_ansible
from tests.host.inventory_cases import CASES, ENVIRONMENT, LISTED_CASES, write

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH's client")

# Ansible sets these by itself, whatever the inventory says.
ANSIBLES_OWN = {
    *("compression", "connecttimeout", "controlmaster", "controlpath", "controlpersist"),
    *("kbdinteractiveauthentication", "numberofpasswordprompts", "passwordauthentication"),
    *("preferredauthentications", "requesttty"),
}
NOT_FOR_LOGIN = {"escapechar", "loglevel", "gssapidelegatecredentials"}
# A listing does not say which file of a folder had the host.
LISTABLE = [name for name in CASES | LISTED_CASES if name != "a folder"]


@pytest.fixture(scope="module")
def inventories(tmp_path_factory):
    paths = {
        name: write(tmp_path_factory.mktemp("case"), files)
        for name, files in (CASES | LISTED_CASES).items()
    }
    sources = {path.parent: path.name for path in paths.values()}
    real_ansible.ask(sources, tmp_path_factory.mktemp("home"), ENVIRONMENT)
    return paths


@pytest.fixture
def inventory(inventories, case, monkeypatch):
    monkeypatch.chdir(inventories[case].parent)
    monkeypatch.delenv("UNSET", raising=False)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return inventories[case]


def meaning(arguments):
    command = ["ssh", "-G", "-F", os.devnull, *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line for line in lines if line.split()[0] not in ANSIBLES_OWN | NOT_FOR_LOGIN]


def arguments_of(host):
    words = ["-F", str(host.ssh_config)] if host.ssh_config else []
    for keyword, values in host.options.items():
        form = '{}="{}"' if keyword in ("user", "port", "identityfile") else "{}={}"
        words += [word for value in values for word in ("-o", form.format(keyword, value))]
    return [*words, host.address or host.name]


def assert_same_logins(path):
    ansibles = real_ansible.ssh_arguments(path.parent)
    ours = {host.name: arguments_of(host) for host in read_inventory(path).hosts}
    logs = [(path.parent / name).read_text() for name in ("task.log", "ansible.log")]
    assert ours.keys() == ansibles.keys(), logs
    for name, arguments in ours.items():
        assert meaning(arguments) == meaning(ansibles[name]), name


@pytest.mark.parametrize("case", CASES)
def test_an_inventory(inventory):
    assert_same_logins(inventory)


@pytest.mark.parametrize("case", LISTABLE)
def test_the_output_of_ansible_inventory(inventory):
    assert_same_logins(inventory.parent / "listing.json")


@pytest.mark.parametrize("case", LISTED_CASES)
def test_what_only_ansible_can_read_asks_for_that_output(inventory):
    with pytest.raises(InputError, match="ansible-inventory -i INVENTORY --list"):
        read_inventory(inventory)
