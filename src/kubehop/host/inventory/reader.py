"""Tell which kind of inventory a path holds, and read its hosts."""

from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.host.inventory import kubeone
from kubehop.host.inventory.ansible import connection, sources
from kubehop.host.inventory.ansible.folders import is_folder
from kubehop.host.inventory.listed import Inventory, ListedHost

__all__ = ["Inventory", "ListedHost", "read_inventory"]


def read_inventory(path: Path) -> Inventory:
    """Read an Ansible inventory file or folder, or a KubeOne manifest."""
    if is_folder(path):
        hosts = connection.listed_hosts(sources.read_folder(path), path)
    elif kubeone.is_manifest(text := yamlio.read_text(path)):
        hosts = kubeone.listed_hosts(text, path)
    else:
        hosts = connection.listed_hosts(sources.read_file(text, path), path)
    if not hosts:
        raise InputError(
            f"{path} lists no hosts. Pass an Ansible inventory, or a KubeOne manifest with hosts."
        )
    return Inventory(hosts)
