"""The files in group_vars and host_vars."""

from pathlib import Path
from typing import NamedTuple

from kubehop import yamlio
from kubehop.host.inventory.ansible import documents
from kubehop.host.inventory.ansible.folders import entries, files_below, is_folder
from kubehop.model.value import Document

_SUFFIXES = ("", ".yml", ".yaml", ".json")


class Found(NamedTuple):
    variables: Document
    vaults: list[Path]
    """The encrypted files that were passed over."""


class VarsFiles:
    """Reads the files of a group or host when it is first asked for. With no folder, has none."""

    def __init__(self, folder: Path | None) -> None:
        self._entries = {
            (kind, entry.name): entry
            for kind in ("group_vars", "host_vars")
            if folder and is_folder(folder / kind)
            for entry in entries(folder / kind)
        }
        self._read: dict[Path, Found] = {}

    def of_group(self, name: str) -> Found:
        return self._find("group_vars", name)

    def of_host(self, name: str) -> Found:
        return self._find("host_vars", name)

    def _find(self, kind: str, name: str) -> Found:
        # Ansible stops at the first that exists: a folder `all` hides `all.yml`.
        for suffix in _SUFFIXES:
            if entry := self._entries.get((kind, name + suffix)):
                if entry not in self._read:
                    self._read[entry] = _merge(entry)
                return self._read[entry]
        return Found({}, [])


def _merge(entry: Path) -> Found:
    found = Found({}, [])
    for file in files_below(entry, _holds_variables) if is_folder(entry) else [entry]:
        text = yamlio.read_text(file)
        if text.startswith(documents.VAULT_HEADER):
            found.vaults.append(file)
            continue
        for document in documents.load(text, file):
            found.variables.update(documents.mapping(document or None, str(file)))
    return found


def _holds_variables(path: Path) -> bool:
    return not path.suffix or (path.suffix in _SUFFIXES and not is_folder(path))
