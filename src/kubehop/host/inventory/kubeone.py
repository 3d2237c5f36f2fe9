"""The hosts of a KubeOne manifest."""

import re
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.host.inventory.ansible.documents import mapping
from kubehop.host.inventory.listed import ListedHost, jump_host, listed_host
from kubehop.host.ssh.options import BASTION_KEY

_KIND = re.compile(r"""^[^#\n]*\bkind["']? *:\s+["']?KubeOneCluster|"kind":"KubeOneCluster""", re.M)


def is_manifest(text: str) -> bool:
    return bool(_KIND.search(text))


def listed_hosts(text: str, path: Path) -> list[ListedHost]:
    manifest, hosts = yamlio.load(text, str(path), strict=True), []
    for section in ("controlPlane", "staticWorkers"):
        entries = mapping(manifest.get(section), f"{path}: {section}").get("hosts") or []
        if not isinstance(entries, list):
            raise InputError(f"{path}: {section}.hosts must be a list. Correct it.")
        hosts += [_host(entry, section, path) for entry in entries]
    return hosts


def _host(entry: object, section: str, path: Path) -> ListedHost:
    fields = mapping(entry, f"{path}: each of {section}.hosts")
    host = {key: str(value) for key, value in fields.items() if value}
    addresses = [host[key] for key in ("publicAddress", "privateAddress") if key in host]
    if not addresses:
        raise InputError(f"{path}: a host in {section} has no address. Give it one.")
    user, key = host.get("sshUsername", "root"), host.get("sshPrivateKeyFile")
    settings = {"user": user, "port": host.get("sshPort"), "identityfile": key}
    if "bastion" in host:
        jump = jump_host(host.get("bastionUser", user), host["bastion"], host.get("bastionPort"))
        settings |= {"proxyjump": jump, BASTION_KEY: key}
    options = {keyword: [value] for keyword, value in settings.items() if value}
    return listed_host(path, host.get("hostname", addresses[0]), addresses[0], addresses, options)
