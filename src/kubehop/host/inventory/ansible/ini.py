"""Ansible's INI format."""

import ast
import re
import shlex
import warnings
from collections import defaultdict
from pathlib import Path

from kubehop.errors import InputError
from kubehop.host.inventory.ansible import patterns
from kubehop.host.inventory.ansible.documents import NoInventoryError
from kubehop.host.inventory.ansible.groups import Tree
from kubehop.model.value import Document

SECTION = re.compile(r"\[([^\s:\]]+)(?::(\w+))?\]\s*(?:[#;].*)?")


def add(tree: Tree, text: str, path: Path) -> None:
    group, kind, begun = "ungrouped", "hosts", False
    # A child joins its parents when it is declared. That decides the order of their hosts.
    parents: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        place = f"{path}, line {number}"
        if not line or line.startswith(("#", ";")):
            continue
        if section := SECTION.fullmatch(line):
            group, kind = section[1], (section[2] or "hosts").lower()
            if kind not in ("hosts", "vars", "children"):
                raise InputError(f"{place}: unknown section type {kind!r}. Use vars or children.")
            tree.group(group)
            for parent in parents.pop(group, []) if kind != "vars" else []:
                tree.add_child(parent, group)
        elif kind == "vars":
            tree.group(group).set_variables(_assignment(line, place, comment=True), place)
        elif kind == "children":
            child = re.split(r"[\s#]", line)[0]
            if child in tree.groups:
                tree.add_child(group, child)
            else:
                parents[child].append(group)
        else:
            try:
                hosts, variables = _host_line(line, place)
            except InputError as error:
                # Keys and ssh_config files fail at once, and do not begin as inventories do.
                if begun or line.startswith("[") or "ansible_" in line:
                    raise
                raise NoInventoryError(str(error)) from None
            tree.add_hosts(group, hosts, variables, path, place)
        begun = True
    for child, waiting in parents.items():
        for parent in waiting:
            tree.add_child(parent, child)


def _host_line(line: str, place: str) -> tuple[tuple[list[str], int | None], Document]:
    try:
        pattern, *words = shlex.split(line, comments=True)
    except ValueError:
        raise InputError(f"{place}: a quote is not closed. Close it.") from None
    variables: Document = {}
    for word in words:
        variables |= _assignment(word, place)
    return patterns.expand(pattern, place), variables


def _assignment(text: str, place: str, *, comment: bool = False) -> Document:
    """Read NAME=VALUE. A value is a Python literal if it can be, and otherwise text."""
    key, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise InputError(f"{place}: expected NAME=VALUE. Check that the file is an inventory.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return {key: ast.literal_eval(value)}
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError):
        return {key: re.split(r"\s#", value)[0].rstrip() if comment else value}
