"""Hosts as an Ansible or Kubespray inventory or a KubeOne manifest lists them."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.host.inventory.ansible import groups as ansible
from kubehop.host.ssh.options import BASTION_KEY, home_path, is_port
from kubehop.model.value import Document

_TEMPLATE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_FLAGS = {"-J": "proxyjump", "-i": "identityfile", "-l": "user", "-p": "port"}


@dataclass(frozen=True)
class ListedHost:
    name: str
    address: str | None
    """Where to connect, if the inventory says."""
    aliases: frozenset[str]
    """Every name and address by which the cluster may know it."""
    options: Mapping[str, list[str]]
    """User, port, key file and bastion, as ssh_config options."""
    ssh_config: Path | None = None
    """The file that `-F` names in its SSH arguments."""


@dataclass(frozen=True)
class Inventory:
    hosts: list[ListedHost]

    @cached_property
    def _index(self) -> dict[tuple[str, str | None], set[int]]:
        index: dict[tuple[str, str | None], set[int]] = defaultdict(set)
        for number, host in enumerate(self.hosts):
            index["name", host.name.lower()].add(number)
            index["written", host.name].add(number)
            index["short", _short(host.name)].add(number)
            for alias in host.aliases:
                index["alias", alias].add(number)
        return index

    @cached_property
    def shared(self) -> dict[str, list[str]]:
        """The options that all hosts have alike."""
        first, *others = self.hosts
        alike = (k for k, v in first.options.items() if all(o.options.get(k) == v for o in others))
        return {keyword: first.options[keyword] for keyword in alike}

    def find(self, name: str, address: str | None) -> ListedHost | None:
        """Find a node's host by name, else by address, else by a short name that only one has."""
        index = self._index
        for candidates in (
            index["name", name],
            index["alias", name] | index["alias", address],
            index["written", _short(name)] | index["short", name],
        ):
            if len(candidates) == 1:
                return self.hosts[min(candidates)]
        return None

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        host_of = {name: self.find(name, address) for name, address in nodes.items()}
        used = {host.name for host in host_of.values() if host}
        return (
            sorted(name for name, host in host_of.items() if not host),
            sorted(host.name for host in self.hosts if host.name not in used),
        )


def read_inventory(path: Path) -> Inventory:
    text = yamlio.read_text(path)
    is_yaml = _is_yaml(path, text)
    document = yamlio.load(ansible.untagged(text), str(path), strict=True) if is_yaml else None
    if document and document.get("kind") == "KubeOneCluster":
        hosts = list(_kubeone_hosts(document, path))
    else:
        listed = ansible.from_yaml(document, path) if document else ansible.from_ini(text, path)
        hosts = list(_ansible_hosts(listed, path))
    if not hosts:
        raise InputError(
            f"{path} lists no hosts. Pass an Ansible inventory, or a KubeOne manifest with hosts."
        )
    return Inventory(hosts)


def _is_yaml(path: Path, text: str) -> bool:
    opens_as_yaml = re.match(r"(?:[ \t]*(?:#.*)?\n)*(?:---|\{|[\w-]+:\s)", text)
    return path.suffix in (".yaml", ".yml", ".json") or bool(opens_as_yaml)


def _short(name: str) -> str:
    return name if name.replace(".", "").isdecimal() else name.partition(".")[0]


def _ansible_hosts(listed: dict[str, Document], path: Path) -> Iterator[ListedHost]:
    # Kubespray reaches every node through the host that is named "bastion".
    bastion: dict[str, str | None] = {}
    if "bastion" in listed:
        host = _ansible_host("bastion", listed.pop("bastion"), {}, path)
        user, port, key = (host.options.get(k, [None])[0] for k in ("user", "port", "identityfile"))
        bastion = {"proxyjump": _hop(user, host.address or host.name, port), BASTION_KEY: key}
    for name, variables in listed.items():
        yield _ansible_host(name, variables, bastion, path)


def _ansible_host(
    name: str, variables: Document, bastion: dict[str, str | None], path: Path
) -> ListedHost:
    place = f"{path}, host {name!r}"
    # A name in another letter case counts, unless the one that Ansible reads is set too.
    variables = {str(key).lower(): value for key, value in variables.items()} | variables
    known = {"inventory_hostname": name, **variables}

    def value(*keys: str) -> str | None:
        key = next((key for key in keys if known.get(key) is not None), None)
        if key is None:
            return None
        text = _TEMPLATE.sub(lambda use: str(known.get(use[1], use[0])), str(known[key]))
        if "{{" in text or "{%" in text:
            raise InputError(
                f"{place}: {key} is a template that only Ansible can fill in. Write the value out."
            )
        return text

    options = {
        "user": value("ansible_ssh_user", "ansible_user"),
        "port": value("ansible_ssh_port", "ansible_port"),
        "identityfile": value("ansible_ssh_private_key_file", "ansible_private_key_file"),
    }
    for key in ("ansible_ssh_common_args", "ansible_ssh_extra_args"):
        for keyword, setting in _ssh_arguments(value(key) or "", f"{place}, {key}"):
            options[keyword] = options.get(keyword) or setting
    if "proxyjump" not in options:
        options |= bastion
    address = value("ansible_ssh_host", "ansible_host")
    others = [str(variables[key]) for key in ("ip", "access_ip", "ip6") if key in variables]
    return _listed(name, address, others, options, path)


def _ssh_arguments(text: str, place: str) -> Iterator[tuple[str, str]]:
    try:
        words = iter(shlex.split(text.replace("\xa0", " ")))  # As pasted from a web page.
    except ValueError:
        raise InputError(f"{place}: a quote is not closed. Close it.") from None
    for word in words:
        flag, attached = word[:2], word[2:]
        if flag in _FLAGS:
            yield _FLAGS[flag], attached or next(words, "")
        elif flag == "-o":
            keyword, *setting = re.split(r"\s*=\s*|\s+", attached or next(words, ""), maxsplit=1)
            yield keyword.lower(), "".join(setting)


def _kubeone_hosts(manifest: Document, path: Path) -> Iterator[ListedHost]:
    for section in ("controlPlane", "staticWorkers"):
        hosts = ansible.mapping(manifest.get(section), f"{path}: {section}").get("hosts") or []
        if not isinstance(hosts, list):
            raise InputError(f"{path}: {section}.hosts must be a list. Correct it.")
        for entry in hosts:
            fields = ansible.mapping(entry, f"{path}: each of {section}.hosts")
            host = {key: str(value) for key, value in fields.items() if value}
            addresses = [host[key] for key in ("publicAddress", "privateAddress") if key in host]
            if not addresses:
                raise InputError(f"{path}: a host in {section} has no address. Give it one.")
            user = host.get("sshUsername", "root")
            options = {
                "user": user,
                "port": host.get("sshPort"),
                "identityfile": host.get("sshPrivateKeyFile"),
            }
            if "bastion" in host:
                options["proxyjump"] = _hop(
                    host.get("bastionUser", user), host["bastion"], host.get("bastionPort")
                )
                options[BASTION_KEY] = options["identityfile"]
            name = host.get("hostname", addresses[0])
            yield _listed(name, addresses[0], addresses, options, path)


def _hop(user: str | None, host: str, port: str | None) -> str:
    login = f"{user}@" if user else ""
    return login + (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _listed(
    name: str, address: str | None, others: list[str], options: dict[str, str | None], path: Path
) -> ListedHost:
    if (port := options.get("port")) and not is_port(port):
        raise InputError(f"{path}, host {name!r}: {port!r} is not a port. Use 1 to 65535.")
    if any("\0" in (text or "") for text in options.values()):
        raise InputError(f"{path}, host {name!r}: a value holds a NUL byte. Remove it.")
    # Ansible reads a relative key from where it is run, which is often beside the inventory.
    for keyword in ("identityfile", BASTION_KEY):
        key = options.get(keyword)
        if key and not os.access(home_path(key), os.F_OK) and os.access(path.parent / key, os.F_OK):
            options[keyword] = str(path.parent / key)
    aliases = frozenset(alias.lower() for alias in (name, address, *others) if alias)
    return ListedHost(name, address, aliases, {k: [v] for k, v in options.items() if v})
