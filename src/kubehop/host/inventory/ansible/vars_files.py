"""The files in group_vars and host_vars."""

from pathlib import Path

from kubehop import yamlio
from kubehop.host.inventory.ansible import documents
from kubehop.host.inventory.ansible.folders import entries, files_below, is_folder
from kubehop.model.value import Document

_SUFFIXES = ("", ".yml", ".yaml", ".json")


class VarsFiles:
    """Reads the files of a group or host when it is first asked for. With no folder, has none."""

    def __init__(self, folder: Path | None) -> None:
        self.vaults: list[Path] = []
        """The encrypted files that were passed over."""
        self._entries = {
            (kind, entry.name): entry
            for kind in ("group_vars", "host_vars")
            if folder and is_folder(folder / kind)
            for entry in entries(folder / kind)
        }
        self._read: dict[Path, Document] = {}

    def of_group(self, name: str) -> Document:
        return self._variables("group_vars", name)

    def of_host(self, name: str) -> Document:
        return self._variables("host_vars", name)

    def _variables(self, kind: str, name: str) -> Document:
        # Ansible stops at the first that exists: a folder `all` hides `all.yml`.
        for suffix in _SUFFIXES:
            if entry := self._entries.get((kind, name + suffix)):
                if entry not in self._read:
                    self._read[entry] = self._merge(entry)
                return self._read[entry]
        return {}

    def _merge(self, entry: Path) -> Document:
        variables: Document = {}
        for file in files_below(entry, _holds_variables) if is_folder(entry) else [entry]:
            text = yamlio.read_text(file)
            if text.startswith(documents.VAULT_HEADER):
                self.vaults.append(file)
                continue
            for document in documents.load(text, file):
                variables |= documents.mapping(document or None, str(file))
        return variables


def _holds_variables(path: Path) -> bool:
    return not path.suffix or (path.suffix in _SUFFIXES and not is_folder(path))
