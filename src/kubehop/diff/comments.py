"""Carry a YAML file's comments into its rewrite, each to the line that it stood at.

Comments are put into the new text as it is. Nothing is parsed and written again, so every value
keeps the spelling that kubeadm or `yamlio` gave it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import yaml

from kubehop import yamlio
from kubehop.errors import InputError

Place = tuple[str, ...]
"""A line, by the keys and the names of list items that lead to it."""

_TOP: Place = ("the top of the file",)
_END: Place = ("the end of the file",)
_LINE_BREAK = re.compile("(\r\n|[\n\r\x85\u2028\u2029])")
_FLAG_NAME = re.compile(r"--[\w.-]+")
_BY_VALUE = "= "
_ITEM_NAMES = ("mountPath", "name", "containerPort", "key", "ip")
_PROVIDERS = ("aescbc", "aesgcm", "secretbox", "kms", "identity")


class Comment(NamedTuple):
    place: Place
    text: str
    indent: int | None
    """None if it follows the line's value, and has no line of its own above it."""


class Rewrite(NamedTuple):
    text: str
    lost: tuple[Comment, ...] = ()
    """The comments whose line is gone."""


@lru_cache(maxsize=512)  # Thousands of workers share a few texts.
def with_comments(new: str, old: str) -> Rewrite:
    """Add the comments of `old` to `new`, if both are YAML mappings and `new` has none yet."""
    if "#" not in old or not (_is_mapping(old) and _is_mapping(new)):
        return Rewrite(new)
    comments, layout = _Layout(old).comments(), _Layout(new)
    if not comments or layout.comments():
        return Rewrite(new)
    kept = [comment for comment in comments if comment.place in layout.line_of]
    lost = [comment for comment in comments if comment.place not in layout.line_of]
    return Rewrite(layout.text_with(kept), tuple(lost))


def line_name(place: Place) -> str:
    """Name a place for people. No value from a list is shown, since it may be a secret."""
    if place[-1].startswith("--"):
        return place[-1]
    in_container = place[:2] == ("spec", "containers") and place[3:]
    return ".".join("item" if key.startswith(_BY_VALUE) else key for key in in_container or place)


def _is_mapping(text: str) -> bool:
    try:
        documents = yamlio.load_all(text, "")
    except InputError:
        return False
    return bool(documents) and all(isinstance(document, dict) for document in documents)


class _Layout:
    """What stands on each line of a YAML text."""

    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff")
        pieces = _LINE_BREAK.split(text if text.endswith("\n") else f"{text}\n")
        self._lines, self._breaks = pieces[::2], [*pieces[1::2], ""]
        self.line_of: dict[Place, int] = {_TOP: 0, _END: len(self._lines) - 1}
        self._outermost: dict[int, Place] = {}
        self._innermost: dict[int, Place] = {}
        self._visited: set[yaml.Node] = set()
        for root in yaml.compose_all(text, yaml.CSafeLoader):
            self._visit(root, ())
        self._free_from = _free_columns(text)

    def comments(self) -> list[Comment]:
        comments: list[Comment] = []
        above: list[tuple[str, int]] = []
        place = _TOP
        for number, line in enumerate(self._lines):
            if starting := self._outermost.get(number):
                heads_file = place == _TOP and starting in (("apiVersion",), ("kind",))
                comments += [Comment(_TOP if heads_file else starting, *each) for each in above]
                above, place = [], self._innermost[number]
            free = self._free_from.get(number, 0)
            if free is None or (column := line.find("#", free)) < 0:
                continue
            if line[:column].strip() in ("", "-", "---"):
                above.append((line[column:].rstrip(), column))
            else:
                comments.append(Comment(place, line[column:].rstrip(), None))
        return comments + [Comment(_END, *each) for each in above]

    def text_with(self, comments: list[Comment]) -> str:
        above: dict[int, str] = {}
        lines = list(self._lines)
        for comment in sorted(comments, key=lambda comment: comment.place != _TOP):
            number = self.line_of[comment.place]
            if comment.indent is None and self._free_from.get(number):
                lines[number] += f"  {comment.text}"
                continue
            # Deeper than its line, it could become part of a block of text that ends above it.
            indent = len(lines[number]) - len(lines[number].lstrip(" "))
            if comment.indent is not None:
                indent = min(indent, comment.indent)
            above[number] = f"{above.get(number, '')}{' ' * indent}{comment.text}\n"
        return "".join(
            above.get(number, "") + line + self._breaks[number] for number, line in enumerate(lines)
        )

    def _visit(self, node: yaml.Node, parent: Place) -> None:
        if node in self._visited:  # An alias, whose lines are those of its anchor.
            return
        self._visited.add(node)
        for name, line, child in _children(node):
            place = (*parent, name)
            self.line_of.setdefault(place, line)
            self._outermost.setdefault(line, place)
            # A comment after `[a, b]` is about all of it.
            if not (getattr(node, "flow_style", False) and line in self._innermost):
                self._innermost[line] = place
            self._visit(child, place)


def _children(node: yaml.Node) -> Iterator[tuple[str, int, yaml.Node]]:
    """Yield each entry's name, its line and its value."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            # kubeadm has all flags in `command`.
            yield "command" if key.value == "args" else key.value, key.start_mark.line, value
    elif isinstance(node, yaml.SequenceNode):
        counts: Counter[str] = Counter()
        for item in node.value:
            name = _item_name(item)
            counts[name] += 1
            yield (
                name if counts[name] == 1 else f"{name} ({counts[name]})",
                item.start_mark.line,
                item,
            )


def _item_name(item: yaml.Node) -> str:
    if isinstance(item, yaml.ScalarNode):
        flag = _FLAG_NAME.match(item.value)
        return flag[0] if flag else f"{_BY_VALUE}{item.value}"
    pairs = item.value if isinstance(item, yaml.MappingNode) else ()
    fields = {key.value: value.value for key, value in pairs if isinstance(value, yaml.ScalarNode)}
    own = (str(fields[name]) for name in _ITEM_NAMES if name in fields)
    return next(own, None) or _name_inside(pairs)


def _name_inside(pairs: Sequence[tuple[yaml.Node, yaml.Node]]) -> str:
    """An encryption config's entry is known by its first resource, and a provider by its key."""
    for key, value in pairs:
        is_list = isinstance(value, yaml.SequenceNode) and value.value
        if is_list and key.value in ("resources", "keys"):
            return _item_name(value.value[0])
        if isinstance(value, yaml.MappingNode) and key.value in _PROVIDERS:
            return f"{key.value} {_item_name(value)}"
    return "item"


def _free_columns(text: str) -> dict[int, int | None]:
    """Return, by line, the column from which a `#` starts a comment.

    It is None inside a value of many lines.
    """
    free: dict[int, int | None] = {}
    for token in yaml.scan(text, yaml.CSafeLoader):
        start, end = token.start_mark, token.end_mark
        if start.index == end.index:
            continue
        free |= dict.fromkeys(range(start.line, end.line))
        free[end.line] = end.column
        if getattr(token, "style", None) in ("|", ">"):
            free[start.line] = start.column + 1
    return free
