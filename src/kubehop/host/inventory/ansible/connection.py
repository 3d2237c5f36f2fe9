"""How to log in to each host, from Ansible's connection variables."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kubehop.errors import InputError
from kubehop.host.inventory.ansible.groups import Variables
from kubehop.host.inventory.ansible.ssh_arguments import SshArguments
from kubehop.host.inventory.ansible.templates import Templates
from kubehop.host.inventory.listed import ListedHost, jump_host, listed_host
from kubehop.host.ssh.options import BASTION_KEY

# Of two names, the first that is set counts, at whichever level it is set.
_ADDRESS = ("ansible_ssh_host", "ansible_host")
_OPTIONS = {
    "user": ("ansible_ssh_user", "ansible_user"),
    "port": ("ansible_ssh_port", "ansible_port"),
    "identityfile": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "connecttimeout": ("ansible_ssh_timeout",),
}
_KUBESPRAY_ADDRESSES = ("ip", "access_ip", "ip6")


def listed_hosts(variables: Variables, path: Path) -> list[ListedHost]:
    templates = Templates(variables, path)
    # Kubespray reaches every node through the host that is named "bastion".
    bastion = _host("bastion", templates, None, path) if "bastion" in variables.hosts else None
    of_bastion = variables.vaults("bastion") if bastion else []
    return [
        replace(_host(name, templates, bastion, path), vaults=variables.vaults(name) + of_bastion)
        for name in variables.hosts
        if name != "bastion"
    ]


def _host(name: str, templates: Templates, bastion: ListedHost | None, path: Path) -> ListedHost:
    ssh = SshArguments()

    def first(*names: str) -> str | None:
        values = (templates.text(name, variable) for variable in names)
        return next((value for value in values if value is not None), None) or None

    def add_arguments(variable: str) -> None:
        if text := first(variable):
            ssh.add_text(text, f"{path}, host {name!r}, {variable}")

    # This is the order of Ansible's command line.
    add_arguments("ansible_ssh_args")
    for keyword, names in _OPTIONS.items():
        ssh.add_option(keyword, first(*names))
    add_arguments("ansible_ssh_common_args")
    add_arguments("ansible_ssh_extra_args")
    if bastion and not ssh.has_proxy:
        user, port = (bastion.options.get(keyword, [""])[0] for keyword in ("user", "port"))
        ssh.add_option("proxyjump", jump_host(user, bastion.address or bastion.name, port))
        ssh.add_option(BASTION_KEY, bastion.options.get("identityfile", [""])[0])
    others = []
    for variable in _KUBESPRAY_ADDRESSES:
        with suppress(InputError):  # These only help to match a Node, and often name facts.
            others.append(first(variable) or "")
    return listed_host(path, name, first(*_ADDRESS), others, ssh.options, ssh.config)
