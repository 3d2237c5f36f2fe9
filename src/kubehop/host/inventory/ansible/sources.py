"""Find the files of an inventory, and read each in its format."""

import os
import re
import tomllib
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.host.inventory.ansible import documents, ini, structured
from kubehop.host.inventory.ansible.documents import PASS_THE_LIST, NoInventoryError
from kubehop.host.inventory.ansible.folders import files_below
from kubehop.host.inventory.ansible.groups import Tree, Variables
from kubehop.host.inventory.ansible.vars_files import VarsFiles
from kubehop.model.value import Document

_YAML_SUFFIXES = (".yml", ".yaml", ".json")
_INVENTORY_SUFFIXES = ("", ".ini", ".toml", *_YAML_SUFFIXES)
_FIRST_LINE = re.compile(r"^[ \t]*([^#\s].*)", re.MULTILINE)
_OPENS_AS_YAML = re.compile(r"---(\s|$)|\{|%YAML|[^\s\[=;]+:(\s|$)")

_IGNORED_NAMES = {"group_vars", "host_vars", "vars_plugins"}
_IGNORED_SUFFIXES = {".bak", ".cfg", ".md", ".orig", ".pyc", ".pyo", ".retry", ".rpm", ".rst"}
_IGNORED_SUFFIXES |= {".swp", ".txt"}
# Kubespray keeps secrets there, and hides them in its ansible.cfg. One word would be a host.
_IGNORED_NAMES |= {"artifacts", "credentials"}
_IGNORED_SUFFIXES |= {".creds", ".gpg"}


def read_file(text: str, path: Path) -> Variables:
    tree = Tree()
    document = _document(text, path)
    _add(tree, text, document, path)
    # A listing already holds group_vars and host_vars, with what their vaults override.
    is_listing = document is not None and structured.is_listing(document)
    return Variables(tree, path, VarsFiles(None if is_listing else path.parent))


def read_folder(folder: Path) -> Variables:
    tree, passed_over = Tree(), []
    for path in files_below(folder, _may_list_hosts):
        try:
            text = _text(path)
            _add(tree, text, _document(text, path), path)
        except NoInventoryError as error:
            passed_over.append(error)
    if passed_over and not tree.hosts:
        raise InputError(f"{folder} lists no hosts. {passed_over[0]}")
    return Variables(tree, folder, VarsFiles(folder))


def _may_list_hosts(path: Path) -> bool:
    return path.name not in _IGNORED_NAMES and path.suffix not in _IGNORED_SUFFIXES


def _text(path: Path) -> str:
    try:
        return yamlio.read_text(path)
    except InputError as error:
        if path.suffix.lower() in _INVENTORY_SUFFIXES or os.access(path, os.X_OK):
            raise
        raise NoInventoryError(str(error)) from None  # Such as a picture or an archive.


def _add(tree: Tree, text: str, document: Document | None, path: Path) -> None:
    if document is None:
        ini.add(tree, text, path)
    elif structured.is_listing(document):
        structured.add_listing(tree, document, path)
    elif isinstance(document.get("plugin"), str):
        raise InputError(f"{path} is for a plugin, which kubehop does not run. {PASS_THE_LIST}")
    else:
        structured.add_groups(tree, document, path)


def _document(text: str, path: Path) -> Document | None:
    """Parse a file that is one mapping. Return None for an INI file."""
    if text.startswith(documents.VAULT_HEADER):
        raise InputError(f"{path} is a vault, which kubehop does not open. {PASS_THE_LIST}")
    if text.startswith("#!/"):
        refusal = InputError if os.access(path, os.X_OK) else NoInventoryError
        raise refusal(f"{path} is a script, which kubehop does not run. {PASS_THE_LIST}")
    if path.suffix.lower() == ".toml":
        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}. Correct the TOML.") from None
    if not _is_yaml(text, path):
        return None
    found = documents.load(text, path)
    if len(found) != 1 or not isinstance(found[0], dict):
        raise NoInventoryError(
            f"{path}: expected one YAML mapping. Check that the file is an inventory."
        )
    return found[0]


def _is_yaml(text: str, path: Path) -> bool:
    first = _FIRST_LINE.search(text)
    if not first or ini.SECTION.fullmatch(first[1]):
        return False
    return path.suffix.lower() in _YAML_SUFFIXES or bool(_OPENS_AS_YAML.match(first[1]))
