"""Give a copy of the model's file the new node's name and addresses."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from kubehop.model.planning.restore import SavedFile

_ENCODED = r"[A-Za-z0-9+/]{40,}"
"""A key in base64 can hold a short name by chance."""
_LARGEST_TEXT = 2**22


@dataclass(frozen=True)
class Adapter:
    renames: Mapping[str, str]
    """By each name and address of the model, the new node's."""
    endpoint: str
    """The cluster's controlPlaneEndpoint, which may be the model's address, and stays."""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        words = map(_whole, sorted(self.renames, key=len, reverse=True))
        return re.compile("|".join([*words, _ENCODED]))

    def text(self, text: str, shared: Collection[str] = ()) -> str:
        """Adapt each line, but for those in `shared`, which another node has too."""

        def adapted(line: str) -> str:
            if line in shared:
                return line
            return self._pattern.sub(lambda match: self.renames.get(match[0], match[0]), line)

        return "".join(map(adapted, text.splitlines(keepends=True)))

    def server(self, url: str) -> str:
        """Adapt the server of a kubeconfig."""
        return url if url.removeprefix("https://").rstrip("/") == self.endpoint else self.text(url)

    def file(self, file: SavedFile, siblings: SavedFile | None, is_own: bool) -> SavedFile:
        """Adapt a file. `siblings` is another node's copy, which shows what is shared.

        With no such copy, only a file that `is_own` is adapted. Any other may list all nodes.
        """
        if (text := _text_of(file)) is None or not (siblings or is_own):
            return file
        lines = text.splitlines(keepends=True)
        theirs = _text_of(siblings) if siblings else None
        shared = set((theirs or "").splitlines(keepends=True))
        shared.update(line for line in lines if self._is_the_endpoint(line))
        return file._replace(data=self.text(text, shared).encode())

    def names_the_model(self, file: SavedFile) -> bool:
        text = _text_of(file) or ""
        return self.text(text) != text

    def _is_the_endpoint(self, line: str) -> bool:
        key, _, value = line.strip().partition(": ")
        return key == "server" and self.server(value) == value


def _whole(word: str) -> str:
    """Return the pattern for a name or an address that is no part of a longer one."""
    if re.fullmatch(r"[0-9.]+|.*:.*", word):
        return rf"(?<![\w.]){re.escape(word)}(?!\w|\.\d)"
    # A node may be called `master`, which is also the end of a label and the name of a folder.
    return rf"(?:(?<=//)|(?<![\w./+-])){re.escape(word)}(?![\w/+-]|\.\w)"


def _text_of(file: SavedFile) -> str | None:
    try:
        return file.data.decode() if len(file.data) <= _LARGEST_TEXT else None
    except UnicodeDecodeError:
        return None
