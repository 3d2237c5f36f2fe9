"""A node's package sources, with Kubernetes' repository moved to another minor.

Only the minor changes. A mirror's host, its credentials and its key stay as they are.
"""

import re
from collections.abc import Iterator, Mapping

from kubehop.model.version import Version

_MINOR = re.compile(r"(?<![\d.])1\.([2-9]\d)(?!\.?\d)")
_KUBERNETES = re.compile(r"kube|k8s|/v1\.\d+/(deb|rpm)\b", re.I)
_LOOKALIKE = re.compile(r"cri-?o\b", re.I)  # Its repositories are numbered and laid out alike.
_ENTRY_START = {"list": r"(?m)^", "sources": r"(?m)(?<=\n)(?=[ \t\r]*$)", "repo": r"(?m)^(?=\[)"}
_DISABLED = re.compile(r"(?im)^enabled *[:=] *(no|false|0)\s*$")
# Each finds the part of an entry that says where the repository is.
_LOCATION = {
    "list": re.compile(r"(?m)^(\s*deb(?:-src)?\s+(?:\[[^\]]*\]\s*)?)([^#\n]*)"),
    "sources": re.compile(r"(?im)^((?:URIs|Suites|Components):)(.*(?:\n[ \t]+\S.*)*)"),
    "repo": re.compile(
        r"(?m)^((?:baseurl|mirrorlist|metalink|gpgkey(?! *= *file:)) *=)(.*(?:\n[ \t]+\S.*)*)"
    ),
}
_AUTHORITY = re.compile(r"(://[^/\s]*)")


def switched(files: Mapping[str, str], release: Version) -> dict[str, str]:
    """Return the new text of each source file that must change for that release, by path.

    No file changes if one repository serves every minor, or if that minor's is listed already. If
    several minors are listed, the newest is replaced.
    """
    entries = {path: list(_entries(path, text)) for path, text in files.items()}
    listed = {minor for each in entries.values() for _, minor in each if minor}
    if not listed or release.minor in listed:
        return {}
    newest = max(listed)
    return {
        path: "".join(_move(path, e, release) if minor == newest else e for e, minor in each)
        for path, each in entries.items()
        if any(minor == newest for _, minor in each)
    }


def kind_of(path: str) -> str:
    return path.rpartition(".")[2]


def _entries(path: str, text: str) -> Iterator[tuple[str, int | None]]:
    """Yield each line, stanza or section, with its minor if it is a repository of Kubernetes."""
    for entry in re.split(_ENTRY_START[kind_of(path)], text):
        location = " ".join(match[2] for match in _LOCATION[kind_of(path)].finditer(entry))
        minor = _MINOR.search(_AUTHORITY.sub("", location))
        ours = _KUBERNETES.search(f"{path} {location}") and not _LOOKALIKE.search(location)
        yield entry, int(minor[1]) if minor and ours and not _DISABLED.search(entry) else None


def _move(path: str, entry: str, release: Version) -> str:
    def move(match: re.Match[str]) -> str:
        parts = _AUTHORITY.split(match[2])
        parts[::2] = (_MINOR.sub(str(release.series), part) for part in parts[::2])
        return match[1] + "".join(parts)

    return _LOCATION[kind_of(path)].sub(move, entry)
