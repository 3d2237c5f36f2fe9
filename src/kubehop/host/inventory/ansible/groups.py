"""Ansible's two inventory formats, read into each host's variables."""

import os
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model.value import Document

MAX_HOSTS = 20_000

_SECTION = re.compile(r"\[([^\s:\]]+)(?::(\w+))?\]\s*(?:[#;].*)?")
_RANGE = re.compile(r"\[(?:(\d{0,9}):(\d{1,9})|([a-zA-Z]):([a-zA-Z]))(?::([1-9]\d{0,8}))?\]")
_WITH_PORT = re.compile(r"((?:[^:\[\]]|\[[^\]]*\])+):(\d+)")
_HOST = re.compile(r"[\w.:-]+")


@dataclass
class _Group:
    hosts: set[str] = field(default_factory=set)
    children: set[str] = field(default_factory=set)
    variables: Document = field(default_factory=dict)


class _Tree:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.groups: dict[str, _Group] = defaultdict(_Group, all=_Group())
        self.hosts: dict[str, Document] = {}

    def add_hosts(self, group: str, pattern: str, variables: Document, place: str) -> None:
        if match := _WITH_PORT.fullmatch(pattern):
            pattern, variables = match[1], {"ansible_port": match[2], **variables}
        for name in _expand(pattern, place):
            self.groups[group].hosts.add(name)
            self.hosts.setdefault(name, {}).update(variables)
        if len(self.hosts) > MAX_HOSTS:
            raise InputError(f"{place}: there are over {MAX_HOSTS:,} hosts. List one cluster's.")

    def resolve(self) -> dict[str, Document]:
        """Merge each host's variables as Ansible does: `all`, parents, children, then its own."""
        depths: dict[str, int] = {}
        members: dict[str, set[str]] = {}

        def visit(name: str, above: tuple[str, ...]) -> set[str]:
            if name in above:
                raise InputError(f"{self.path}: the group {name!r} contains itself. Correct it.")
            if len(above) > yamlio.MAX_DEPTH:
                raise InputError(
                    f"{self.path}: groups are nested over {yamlio.MAX_DEPTH} levels deep. "
                    "Flatten them."
                )
            if depths.get(name, -1) < len(above):
                depths[name], group = len(above), self.groups[name]
                below = (visit(child, (*above, name)) for child in group.children)
                members[name] = group.hosts.union(*below)
            return members[name]

        self.groups["all"].children |= self.groups.keys() - {"all"}
        visit("all", ())
        order = sorted(depths, key=lambda name: (depths[name], name))
        layers = [(name, self.groups[name].variables) for name in order]
        layers += [(name, self._beside("group_vars", name)) for name in order]
        merged: dict[str, Document] = {host: {} for host in self.hosts}
        for name, variables in layers:
            for host in members[name]:
                merged[host] |= variables
        return {
            host: merged[host] | own | self._beside("host_vars", host)
            for host, own in self.hosts.items()
        }

    def _beside(self, folder: str, name: str) -> Document:
        if not name.isprintable():
            raise InputError(f"{self.path}: {name!r} is not a name. Correct it.")
        base = self.path.parent / folder / name
        files = [Path(f"{base}{suffix}") for suffix in ("", ".yml", ".yaml", ".json")]
        if os.access(base, os.R_OK):
            files += sorted(base.glob("*.y*ml"))
        variables: Document = {}
        for file in filter(os.path.isfile, files):  # Path.is_file raises for too long a name.
            text = yamlio.read_text(file)
            if not text.startswith("$ANSIBLE_VAULT"):
                for document in yamlio.load_all(untagged(text), str(file), strict=True):
                    variables |= mapping(document, str(file))
        return variables


def untagged(text: str) -> str:
    """Remove Ansible's own YAML tags. A vault's secret stays encrypted."""
    return re.sub(r"(?<=\s)!(?:vault|unsafe)(?=\s)", "", text)


def from_ini(text: str, path: Path) -> dict[str, Document]:
    tree, group, kind = _Tree(path), "ungrouped", "hosts"
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        place = f"{path}, line {number}"
        if not line or line.startswith(("#", ";")):
            continue
        if section := _SECTION.fullmatch(line):
            group, kind = section[1], section[2] or "hosts"
            if kind not in ("hosts", "vars", "children"):
                raise InputError(f"{place}: unknown section type {kind!r}. Use vars or children.")
        elif kind == "vars":
            key, value = _assignment(line, place)
            quoted = re.fullmatch(r"""(["'])(.*)\1\s*(?:#.*)?""", value)
            bare = re.sub(r"\s+#.*", "", value)
            tree.groups[group].variables[key] = quoted[2] if quoted else bare
        elif kind == "children":
            tree.groups[group].children.add(line.split()[0])
        else:
            try:
                pattern, *words = shlex.split(line, comments=True)
            except ValueError:
                raise InputError(f"{place}: a quote is not closed. Close it.") from None
            tree.add_hosts(group, pattern, dict(_assignment(w, place) for w in words), place)
    return tree.resolve()


def from_yaml(document: Document, path: Path) -> dict[str, Document]:
    tree = _Tree(path)

    def add(name: str, body: object) -> None:
        place = f"{path}: the group {name!r}"
        group = mapping(body, place)
        tree.groups[name].variables |= mapping(group.get("vars"), f"{place}'s vars")
        for pattern, variables in mapping(group.get("hosts"), f"{place}'s hosts").items():
            tree.add_hosts(name, pattern, mapping(variables, f"{path}: host {pattern!r}"), place)
        for child, below in mapping(group.get("children"), f"{place}'s children").items():
            tree.groups[name].children.add(child)
            add(child, below)

    for name, body in document.items():
        add(name, body)
    return tree.resolve()


def mapping(value: object, what: str) -> Document:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a mapping. Check that the file is an inventory.")
    return value


def _assignment(text: str, place: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{place}: expected NAME=VALUE. Check that the file is an inventory.")
    return key.strip(), value.strip()


def _expand(pattern: str, place: str) -> list[str]:
    """Expand host ranges: `w[01:03]` is w01, w02 and w03."""
    names, position = [""], 0
    for match in _RANGE.finditer(pattern):
        first, last, low, high, stride = match.groups()
        start, stop = (ord(low), ord(high)) if low else (int(first or 0), int(last))
        steps = range(start, stop + 1, int(stride or 1))
        if not 0 < len(names) * len(steps) <= MAX_HOSTS:
            raise InputError(f"{place}: a range must hold 1 to {MAX_HOSTS:,} hosts. Correct it.")
        parts = [chr(step) if low else str(step).zfill(len(first)) for step in steps]
        names = [name + pattern[position : match.start()] + p for name in names for p in parts]
        position = match.end()
    names = [(name + pattern[position:]).strip("[]") for name in names]
    if not _HOST.fullmatch(names[0]) or len(names[0]) > 253:
        raise InputError(f"{place}: expected a host name. Check that the file is an inventory.")
    return names
