"""ssh_config, matched against several names at once: a node has a name and an address.

asyncssh's own reader takes one name, and rejects trailing comments and byte-order marks.
"""

from __future__ import annotations

import os
import re
import shlex
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path

from kubehop.errors import InputError
from kubehop.host.ssh.options import home_path, is_port
from kubehop.host.whoami import local_user
from kubehop.yamlio import read_text

_SYSTEM = Path("/etc/ssh/ssh_config")
_MAX_INCLUDE_DEPTH = 16
_LINE = re.compile(r"([A-Za-z0-9]+)(?:\s*=\s*|\s+)(\S.*)")
_BEFORE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|\s(?!#)|\S)*""")
_REPEATABLE = ("identityfile", "certificatefile")


@dataclass(frozen=True)
class _Line:
    place: str
    keyword: str
    words: list[str]
    included: list[list[_Line]] = field(default_factory=list)


@dataclass
class HostOptions:
    """The options for one host, by lower-case keyword."""

    names: Sequence[str]
    options: dict[str, list[str]]
    specific: set[str] = field(default_factory=set)
    """The keywords set by an entry that names this host, rather than by one for every host."""

    def get(self, keyword: str) -> str | None:
        value = self.options.get(keyword, ["none"])[0]
        return None if value.lower() == "none" else value

    @property
    def hostname(self) -> str:
        return (self.get("hostname") or "%h").replace("%h", self.names[0]).replace("%%", "%")

    @property
    def port(self) -> int:
        return int(self.get("port") or 22)

    @property
    def user(self) -> str:
        return self.get("user") or local_user()

    def expand(self, text: str) -> str:
        tokens = {
            "%": "%",
            "d": str(Path.home()),
            "h": self.hostname,
            "k": self.get("hostkeyalias") or self.names[0],
            "L": socket.gethostname().partition(".")[0],
            "l": socket.gethostname(),
            "n": self.names[0],
            "p": str(self.port),
            "r": self.user,
            "u": local_user(),
        }
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def paths(self, keyword: str, *default: str) -> tuple[Path, ...]:
        words = (word for word in self.options.get(keyword, default) if word.lower() != "none")
        return tuple(home_path(os.path.expandvars(self.expand(word))) for word in words)


class SshConfig:
    def __init__(self, path: Path | None) -> None:
        """Read the files. As with `ssh -F`, a named file replaces the user's and the system's."""
        own = Path.home() / ".ssh"
        if path:
            self._files = [_read(path, own)]
        else:
            usual = (file for file in (own / "config", _SYSTEM) if os.access(file, os.R_OK))
            self._files = [_read(file, file.parent) for file in usual]

    def settings(self, names: Sequence[str], given: Mapping[str, list[str]]) -> HostOptions:
        """Collect a host's options. The first value wins, and `given` comes before the files."""
        settings = HostOptions(names, {keyword: list(words) for keyword, words in given.items()})
        for lines in self._files:
            _apply(lines, settings, specific=False)
        return settings


def _read(path: Path, folder: Path, depth: int = 0) -> list[_Line]:
    lines = []
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip() or text.lstrip().startswith("#"):
            continue
        line = _parse(text.strip(), f"{path}, line {number}")
        if line.keyword == "include":
            if depth == _MAX_INCLUDE_DEPTH:
                raise InputError(f"{line.place}: Include forms a loop. Remove this line.")
            line.included.extend(_read(file, folder, depth + 1) for file in _files(line, folder))
        lines.append(line)
    return lines


def _files(include: _Line, folder: Path) -> Iterator[Path]:
    for pattern in include.words:
        paths = sorted(glob(str(folder / home_path(pattern))))  # noqa: PTH207
        yield from filter(Path.is_file, map(Path, paths))


def _parse(text: str, place: str) -> _Line:
    if not (match := _LINE.fullmatch(text)):
        raise InputError(f"{place}: expected an ssh_config keyword and its value. Correct it.")
    keyword, value = match[1].lower(), match[2]
    if keyword.endswith("command"):
        return _Line(place, keyword, [value])
    try:
        words = shlex.split(_BEFORE_COMMENT.findall(f" {value}")[0])
    except ValueError:
        raise InputError(f"{place}: a quote is not closed. Close it.") from None
    if not words:
        raise InputError(f"{place}: {match[1]} has no value. Give it one.")
    if keyword == "port" and not is_port(words[0]):
        raise InputError(f"{place}: {words[0]!r} is not a port. Use a number from 1 to 65535.")
    return _Line(place, keyword, words)


def _apply(lines: list[_Line], settings: HostOptions, specific: bool) -> None:
    active = True
    for line in lines:
        if line.keyword == "host":
            active = _matches(line.words, settings.names)
            specific = _matches([word for word in line.words if word != "*"], settings.names)
        elif line.keyword == "match":
            active = _holds(line, settings)
            specific = "*" not in line.words and bool({"host", "originalhost"} & set(line.words))
        elif not active:
            continue
        elif line.keyword == "include":
            for included in line.included:
                _apply(included, settings, specific)
        elif line.keyword in _REPEATABLE:
            settings.options.setdefault(line.keyword, []).extend(line.words)
        elif line.keyword not in settings.options:
            settings.options[line.keyword] = line.words
            if specific:
                settings.specific.add(line.keyword)


def _matches(patterns: Sequence[str], names: Sequence[str]) -> bool:
    hits = [
        pattern
        for pattern in patterns
        if any(fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]")) for name in names)
    ]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


def _holds(match: _Line, settings: HostOptions) -> bool:
    subjects = {
        "host": [settings.hostname, *settings.names[1:]],
        "originalhost": settings.names,
        "user": [settings.user],
        "localuser": [local_user()],
        "tagged": [settings.get("tag") or ""],
    }
    words = iter(match.words)
    for word in words:
        criterion, _, value = word.removeprefix("!").partition("=")
        criterion = criterion.lower()
        if criterion in ("all", "final", "canonical"):
            met = criterion != "canonical"
        elif criterion in subjects:
            met = _matches((value or next(words, "")).split(","), subjects[criterion])
        elif criterion == "exec":
            command = ["sh", "-c", settings.expand(value or next(words, "false"))]
            met = not subprocess.run(command, input=b"", capture_output=True).returncode
        else:
            raise InputError(
                f"{match.place}: kubehop cannot evaluate Match {criterion!r}. "
                "Pass --ssh-config with a file that does not use it."
            )
        if met == word.startswith("!"):
            return False
    return True
