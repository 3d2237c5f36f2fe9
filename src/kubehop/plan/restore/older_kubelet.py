"""Take out of a kubelet's config, drop-ins and flags what an older release refuses."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kubehop import yamlio
from kubehop.diff.shapes.argv import read_words
from kubehop.diff.shapes.flags import VARIABLE, parse_flags
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Files, SavedFile
from kubehop.model.value import Document
from kubehop.plan.edits.find import SOCKET
from kubehop.plan.nodes.kubelet_unit import config_paths, kubelet_command, unit_files

_GATES = "--feature-gates"
_SOCKET_FLAG = "--container-runtime-endpoint"
# Without one of these the kubelet might start, but as another node or with none of its settings.
_ESSENTIAL = {
    *("--config", "--config-dir", "--kubeconfig", "--hostname-override", "--root-dir"),
    *(_SOCKET_FLAG, SOCKET, "apiVersion", "kind", "authentication", "authorization"),
}


class Setting(NamedTuple):
    """A field of a config file, a flag, or one gate of --feature-gates."""

    file: str
    keys: tuple[str, ...]

    def __str__(self) -> str:
        separator = " " if self.keys[0].startswith("-") else "."
        return f"{separator.join(self.keys)} in {self.file}"


def suspects(node: Node, files: Files, complaint: str) -> list[Setting]:
    """List the settings that a kubelet's complaint names, the narrowest first."""
    words = set(re.findall(r"-*\w[\w-]*", complaint.lower()))
    named = [
        setting
        for setting in _settings(node, files)
        if setting.keys[-1].lower() in words and setting.keys[0] not in _ESSENTIAL
    ]
    return sorted(named, key=lambda setting: -len(setting.keys))


def without(files: Files, settings: Iterable[Setting]) -> dict[str, SavedFile]:
    edited = dict(files)
    for path, keys in settings:
        text = _text(edited[path])
        text = _without_flag(text, *keys) if keys[0].startswith("-") else _without_field(text, keys)
        edited[path] = edited[path]._replace(data=text.encode())
    return edited


def with_socket_flag(node: Node, files: Files) -> dict[str, SavedFile]:
    """Put the CRI socket back into kubeadm-flags.env, if only the config has it."""
    edited, endpoint = dict(files), ""
    for path in config_paths(node, files):
        endpoint = _document(files[path]).get(SOCKET) or endpoint
    flagged = _SOCKET_FLAG in parse_flags(kubelet_command(node, files).arguments)
    if endpoint and not flagged and (file := files.get(layout.KUBELET_FLAGS)):
        start = re.compile(rf"""^[ \t]*{VARIABLE}[ \t]*=[ \t]*["']?""", re.MULTILINE)
        text = start.sub(lambda match: f"{match[0]}{_SOCKET_FLAG}={endpoint} ", _text(file))
        edited[layout.KUBELET_FLAGS] = file._replace(data=text.encode())
    return edited


def _settings(node: Node, files: Files) -> Iterator[Setting]:
    for path in config_paths(node, files):
        yield from (Setting(path, keys) for keys in _key_paths(_document(files[path])))
    command = kubelet_command(node, files)
    flags: list[tuple[str, ...]] = []
    for word in read_words(command.arguments):
        if word.name == _GATES:
            flags += [(_GATES, gate.partition("=")[0].strip()) for gate in word.value.split(",")]
        elif word.name:
            flags.append((word.name,))
    for path in filter(files.__contains__, (*command.environment_files, *unit_files(node))):
        text = _text(files[path])
        held = (keys for keys in dict.fromkeys(flags) if _without_flag(text, *keys) != text)
        yield from (Setting(path, keys) for keys in held)


def _key_paths(document: Document) -> Iterator[tuple[str, ...]]:
    for key, value in document.items():
        yield (key,)
        if isinstance(value, dict):
            yield from ((key, *keys) for keys in _key_paths(value))


def _without_field(text: str, keys: tuple[str, ...]) -> str:
    """Cut out the field's own lines, so that comments stay. Flow style is written anew."""
    wanted = yamlio.load(text, "")
    holder: Any = wanted
    for key in keys[:-1]:
        holder = holder.get(key, {})
    holder.pop(keys[-1], None)
    if len(keys) > 1 and not holder:
        return _without_field(text, keys[:-1])
    field = rf"""^( *)["']?{re.escape(keys[-1])}["']? *:.*\n?(?:\1[ -].*\n?)*"""
    for match in re.finditer(field, text, re.MULTILINE):
        cut = text[: match.start()] + text[match.end() :]
        with suppress(InputError):
            if yamlio.load(cut, "") == wanted:
                return cut
    return yamlio.dump(wanted)


def _without_flag(text: str, name: str, gate: str = "") -> str:
    """Cut a flag, or one of its gates, out of a unit or an environment file."""

    def cut(match: re.Match[str]) -> str:
        gates = [each for each in (match["value"] or "").split(",") if gate]
        others = [each for each in gates if each.partition("=")[0].strip() != gate]
        return match[0].replace(match["value"], ",".join(others)) if others else ""

    value = r"""(?P<quote>(?:\\?["'])?)(?P<value>(?:(?<=["'])[^"'\\\n]*|[^\s"'\\]*))(?P=quote)"""
    flag = rf"""(?<![\w-]){re.escape(name)}(?![\w-])(?:(?:=| +(?=[^\s"'\\$-])){value})? ?"""
    lines = text.splitlines(keepends=True)
    return "".join(line if line.lstrip()[:1] == "#" else re.sub(flag, cut, line) for line in lines)


def _text(file: SavedFile) -> str:
    return file.data.decode("utf-8-sig", errors="replace")


def _document(file: SavedFile) -> Document:
    try:
        return yamlio.load(_text(file), "")
    except InputError:  # The kubelet will say what is wrong with it.
        return {}
