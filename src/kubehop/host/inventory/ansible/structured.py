"""Ansible's formats that are one mapping of groups: YAML, TOML, and `ansible-inventory --list`."""

from pathlib import Path

from kubehop.errors import InputError
from kubehop.host.inventory.ansible import patterns
from kubehop.host.inventory.ansible.documents import NoInventoryError, Unusable, mapping, usable
from kubehop.host.inventory.ansible.groups import Tree, require_shallow
from kubehop.model.value import Document

_PARTS = {"hosts", "children", "vars"}


def is_listing(document: Document) -> bool:
    """Say whether `ansible-inventory --list` printed this."""
    return "_meta" in document


def add_listing(tree: Tree, document: Document, path: Path) -> None:
    meta = mapping(document["_meta"], f"{path}: _meta")
    hostvars = mapping(meta.get("hostvars"), f"{path}: _meta.hostvars")
    for name, body in document.items():
        if name == "_meta":
            continue
        place = f"{path}: the group {name!r}"
        group = mapping(body, place)
        tree.group(str(name)).set_variables(mapping(group.get("vars"), f"{place}'s vars"), place)
        for child in _names(group.get("children"), f"{place}'s children"):
            tree.add_child(str(name), child)
        for host in _names(group.get("hosts"), f"{place}'s hosts"):
            variables = mapping(hostvars.get(host), f"{path}: host {host!r}")
            tree.add_hosts(str(name), ([host], None), variables, path, place)


def add_groups(tree: Tree, document: Document, path: Path) -> None:
    """Add a YAML or TOML inventory."""
    groups = {
        name: body
        for name, body in document.items()
        if body is None or isinstance(body, dict | list | Unusable)  # Text may be an anchor's.
    }
    if not any(map(_is_group, groups.values())):
        raise NoInventoryError(
            f"{path} lists no hosts: no group has the key `hosts`. "
            "Check that the file is an inventory."
        )
    for name, body in groups.items():
        _add_group(tree, str(name), body, path, 0)


def _is_group(body: object) -> bool:
    return isinstance(body, Unusable) or (isinstance(body, dict) and bool(_PARTS & body.keys()))


def _add_group(tree: Tree, name: str, body: object, path: Path, depth: int) -> None:
    require_shallow(depth, path)
    place = f"{path}: the group {name!r}"
    tree.group(name)
    # The order counts: of two values for one host or group, the later one wins.
    for part, content in mapping(body, place).items():
        what = f"{place}'s {part}"
        if part == "vars":
            tree.group(name).set_variables(mapping(content, what), place)
        elif part == "hosts":
            for pattern, own in _members(content, what).items():
                hosts = patterns.expand(str(pattern), place)
                variables = mapping(own or None, f"{path}: host {pattern!r}")
                tree.add_hosts(name, hosts, variables, path, place)
        elif part == "children":
            if path.suffix.lower() == ".toml":
                content = dict.fromkeys(_names(content, what))
            for child, below in _members(content, what).items():
                _add_group(tree, str(child), below, path, depth + 1)
                tree.add_child(name, str(child))


def _members(value: object, what: str) -> Document:
    return {value: None} if isinstance(value, str) else mapping(value, what)


def _names(value: object, what: str) -> list[str]:
    names = usable(value) or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} must be a list of names. Check that the file is an inventory.")
    return [str(name) for name in names]
