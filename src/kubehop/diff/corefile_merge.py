"""Bring a release's change to the stock Corefile into a Corefile that somebody has edited.

It is a three-way merge, plugin by plugin. A plugin that the user has not touched follows the
release. Every other line stays as it is, and so does every comment.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from kubehop.config.documents.corefile import TOKEN


class Missed(NamedTuple):
    """A change that could not be merged."""

    plugin: str
    stock: str
    """The plugin as the new release has it, on one line. Empty if the release removes it."""


class Merge(NamedTuple):
    text: str
    merged: tuple[str, ...]
    """The plugins that it changed."""
    missed: tuple[Missed, ...]


@dataclass
class _Statement:
    """A server block, or a plugin with its own block."""

    first_line: int
    last_line: int = 0
    tokens: list[str] = field(default_factory=list)
    """Without comments. One "\\n" ends each inner line."""
    children: list["_Statement"] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [token for token in self.tokens if token != "\n"]


def merge_corefile(old_stock: str, new_stock: str, edited: str) -> Merge:
    """Apply to `edited` what differs between the two stock Corefiles, wherever that is clean."""
    text, merged, missed = edited, [], []
    old_servers, new_servers = _parse(old_stock), _parse(new_stock)
    for zones in dict.fromkeys(map(_zones, (*new_servers, *old_servers))):
        old, new = _plugins(old_servers, zones), _plugins(new_servers, zones)
        for name in dict.fromkeys(plugin.tokens[0] for plugin in (*new, *old)):
            own = _plugins(_parse(text), zones)
            if _spelling(new, name) in (_spelling(old, name), _spelling(own, name)):
                continue
            untouched = _spelling(own, name) == _spelling(old, name)
            result = _with_plugin(text, zones, name, new_stock) if untouched else None
            if result is None:
                stock = " ".join(_one_line(plugin) for plugin in _named(new, name))
                missed.append(Missed(name, stock))
            else:
                text = result
                merged.append(name)
    return Merge(text, tuple(merged), tuple(missed))


def _with_plugin(text: str, zones: tuple[str, ...], name: str, stock: str) -> str | None:
    """Return the text with one plugin as the stock Corefile has it. None if that is not safe."""
    servers = [server for server in _parse(text) if _zones(server) == zones]
    wanted = _named(_plugins(_parse(stock), zones), name)
    if len(servers) != 1 or not servers[0].children or len(wanted) > 1:
        return None
    server, lines = servers[0], text.split("\n")
    present = _named(server.children, name)
    # An imported file may hold the plugin already.
    if len(present) > 1 or (not present and _named(server.children, "import")):
        return None
    neighbour = present[0] if present else server.children[-1]
    if not _has_own_lines(neighbour, server):
        return None
    start = neighbour.first_line if present else neighbour.last_line + 1
    end = neighbour.last_line + 1
    indent = _indent(lines[neighbour.first_line])
    tokens = (token for line in lines[start:end] for token in TOKEN.findall(line))
    comments = [indent + token for token in tokens if token.startswith("#")]
    lines[start:end] = comments + (_lines_of(wanted[0], stock, indent) if wanted else [])
    return "\n".join(lines)


def _lines_of(plugin: _Statement, text: str, indent: str) -> list[str]:
    """Return a plugin's lines, moved to that indentation."""
    lines = text.split("\n")[plugin.first_line : plugin.last_line + 1]
    return [indent + line.removeprefix(_indent(lines[0])) for line in lines]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _has_own_lines(plugin: _Statement, server: _Statement) -> bool:
    """Whether it shares no line with the braces of its server block."""
    return server.first_line < plugin.first_line and plugin.last_line < server.last_line


def _zones(server: _Statement) -> tuple[str, ...]:
    words = server.words
    return tuple(words[: words.index("{")] if "{" in words else words)


def _plugins(servers: list[_Statement], zones: tuple[str, ...]) -> list[_Statement]:
    return [plugin for server in servers if _zones(server) == zones for plugin in server.children]


def _named(plugins: list[_Statement], name: str) -> list[_Statement]:
    return [plugin for plugin in plugins if plugin.tokens[0] == name]


def _spelling(plugins: list[_Statement], name: str) -> list[list[str]]:
    """Return the words of each use of a plugin, so that layout and comments do not count."""
    return [plugin.words for plugin in _named(plugins, name)]


def _one_line(plugin: _Statement) -> str:
    """Write it as `cache 30 { disable success; disable denial }`."""
    text = " ".join(plugin.tokens)
    return text.replace("{ \n", "{").replace("\n }", "}").replace(" \n", ";")


def _parse(text: str) -> list[_Statement]:
    """Split a Corefile into server blocks and their plugins. Empty if its braces do not match."""
    top = _Statement(0)
    blocks = [top]
    current: _Statement | None = None  # The statement that the present line has begun.
    line = 0
    for token in TOKEN.findall(text):
        if token.startswith("#"):
            continue
        if token == "}" and len(blocks) == 1:
            return []
        if token == "\n":
            current = None
        elif token == "}":
            current = blocks.pop()
        elif current is None:
            current = _Statement(line)
            blocks[-1].children.append(current)
        for statement in (*blocks[1:], *filter(None, [current])):
            if token != "\n" or statement.tokens[-1] != "\n":
                statement.tokens.append(token)
            statement.last_line = line
        if token == "{" and current:
            blocks.append(current)
            current = None
        line += token.count("\n")
    return top.children if len(blocks) == 1 else []
