"""YAML and JSON as Ansible reads them, with its vaults and its text that is no template."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model.value import Document

VAULT_HEADER = "$ANSIBLE_VAULT"
PASS_THE_LIST = "Save the output of `ansible-inventory -i INVENTORY --list`, and pass that file."

_TAG = "tag:yaml.org,2002:"
_OWN_TAGS = re.compile(r"(?<![^\s\[{,])!(?:vault|vault-encrypted|unsafe)(?=\s)")


class NoInventoryError(InputError):
    """A file is something else than an inventory, such as a key. A folder may hold such files."""


class Unsafe(str):
    """Text that is never a template."""


@dataclass(frozen=True)
class Unusable:
    """Stands for a value that is an error only if kubehop needs it."""

    problem: str


def load(text: str, path: Path) -> list[Any]:
    """Read every document that is not empty."""
    with suppress(ValueError, RecursionError):  # Some JSON is no YAML: an escaped emoji.
        whole = json.loads(text, object_pairs_hook=partial(_json_object, path))
        return [] if whole is None else [whole]
    # yamlio enforces the limits and words the errors. Its values are Go's, where `y` is true.
    yamlio.load_all(_OWN_TAGS.sub("", text), str(path))
    loader, documents = _Loader(text, path), []
    try:
        while loader.check_data():  # type: ignore[no-untyped-call]
            documents.append(loader.get_data())
    except (yaml.YAMLError, ValueError, LookupError):
        raise InputError(f"{path}: a value does not fit its type. Put it in quotes.") from None
    return [document for document in documents if document is not None]


def usable(value: object) -> object:
    if isinstance(value, Unusable):
        raise InputError(value.problem)
    return value


def mapping(value: object, what: str) -> Document:
    if usable(value) is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a mapping. Check that the file is an inventory.")
    return value


def _encrypted(place: object) -> Unusable:
    return Unusable(
        f"{place}: kubehop needs a value that is encrypted with !vault. Write it out, or move "
        f"it to an encrypted file in group_vars or host_vars. {PASS_THE_LIST}"
    )


def _repeated(key: object, place: object) -> Unusable:
    return Unusable(f"{place}: duplicate key {key!r}, with another value. Remove one of the two.")


def _json_object(path: Path, pairs: Iterable[tuple[str, object]]) -> object:
    found: Document = {}
    for key, value in pairs:
        found[key] = _repeated(key, path) if found.get(key, value) != value else value
    if "__ansible_vault" in found:
        return _encrypted(path)
    return Unsafe(found["__ansible_unsafe"]) if "__ansible_unsafe" in found else found


class _Loader(yaml.CSafeLoader):
    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self.path = path
        self.own_pairs: dict[yaml.Node, list[tuple[yaml.Node, yaml.Node]]] = {}

    def place(self, node: yaml.Node) -> str:
        return f"{self.path}, line {node.start_mark.line + 1}"

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # A key that overrides one from `<<` is not repeated.
        self.own_pairs.setdefault(node, [p for p in node.value if p[0].tag != f"{_TAG}merge"])
        super().flatten_mapping(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        found = super().construct_mapping(node, deep=True)
        first: dict[object, object] = {}
        for key_node, value_node in self.own_pairs[node]:
            key, value = self.construct_object(key_node), self.construct_object(value_node)
            if first.setdefault(key, value) != value:
                found[key] = _repeated(key, self.place(key_node))
        return found


def _unsafe(loader: _Loader, node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return {loader.construct_object(key): _unsafe(loader, value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_unsafe(loader, item) for item in node.value]
    return _vault(loader, node) if node.tag.startswith("!vault") else Unsafe(node.value)


def _vault(loader: _Loader, node: yaml.Node) -> Unusable:
    return _encrypted(loader.place(node))


def _integer(loader: _Loader, node: yaml.ScalarNode) -> object:
    # With colons it is an IPv6 address, though YAML 1.1 sees a number in base 60.
    return node.value if ":" in node.value else loader.construct_yaml_int(node)


_Loader.add_constructor("!unsafe", _unsafe)
_Loader.add_constructor("!vault", _vault)
_Loader.add_constructor("!vault-encrypted", _vault)
_Loader.add_constructor(f"{_TAG}int", _integer)
for _name in ("timestamp", "binary", "value"):
    _Loader.add_constructor(_TAG + _name, lambda _, node: node.value)
