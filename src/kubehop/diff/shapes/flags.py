"""Flags by name, and the kubelet's kubeadm-flags.env."""

import re
from collections.abc import Iterable, Sequence

from kubehop.diff.shapes.argv import read_words
from kubehop.errors import InputError
from kubehop.model.cluster.snapshot import Node
from kubehop.model.value import Document

VARIABLE = "KUBELET_KUBEADM_ARGS"

_ASSIGNMENT = re.compile(
    rf"""^\ufeff?[ \t]*{VARIABLE}[ \t]*=[ \t]*
    (?: "(?P<double>(?:[^"\\]|\\.)*)"
      | '(?P<single>[^']*)'
      | (?!["' \t])(?P<bare>(?:\\\r?\n|[^\r\n])*) )
    [ \t\r]*$""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_START = re.compile(rf"^\ufeff?[ \t]*{VARIABLE}[ \t]*=", re.MULTILINE)
# systemd splits the value at spaces outside quotes, and joins lines that end in a backslash.
_TOKEN = re.compile(r"""(?:\\".*?\\"|"[^"]*"|'[^']*'|\\[^\r\n]|[^\s\\])+""")
_QUOTED = re.compile(r"""\\?(["'])(.*?)\\?\1""")


def parse_flags(argv: Sequence[str]) -> dict[str, list[str]]:
    """Return each flag's values in order, by its name with dashes.

    A bare flag has the value `true`.
    """
    flags: dict[str, list[str]] = {}
    for word in read_words(argv):
        if word.name:
            flags.setdefault(word.name, []).append(word.value)
    return flags


def kubelet_flags(node: Node) -> dict[str, list[str]]:
    """Return the flags that a node's kubelet runs with. Empty if no kubelet runs."""
    process = node.machine.processes.get("kubelet") if node.machine else None
    flags = parse_flags(process.argv[1:]) if process else {}
    return {name.replace("_", "-"): values for name, values in flags.items()}  # As it reads them.


def is_flags_file(text: str) -> bool:
    return bool(_START.search(text))


def read_flags_file(text: str, source: str) -> Document:
    """Turn kubeadm-flags.env into a document that `compare` understands."""
    return {"kind": "KubeletFlags", "args": _unquoted(_tokens(text, source))}


def without_flags(text: str, names: Iterable[str]) -> str:
    """Remove the named flags from kubeadm-flags.env, and keep every other byte."""
    for name in names:
        while span := _span(text, name):
            text = text[: span[0]] + text[span[1] :]
    return text


def _span(text: str, name: str) -> tuple[int, int] | None:
    """Return where the flag first stands, with its value and the gap on one side."""
    tokens = _tokens(text, "kubeadm-flags.env")
    word = next((word for word in read_words(_unquoted(tokens)) if word.name == name), None)
    if word is None:
        return None
    after = word.start + len(word.tokens)
    if after < len(tokens):
        return tokens[word.start].start(), tokens[after].start()
    start = tokens[word.start - 1].end() if word.start else tokens[0].start()
    return start, tokens[-1].end()


def _tokens(text: str, source: str) -> list[re.Match[str]]:
    starts = [match.start() for match in _START.finditer(text)]
    if not starts:
        raise InputError(f"{source}: no line sets {VARIABLE}. Check that it is the right file.")
    # As in systemd, the last assignment counts.
    assignment = _ASSIGNMENT.match(text, starts[-1])
    if not assignment:
        line = text.count("\n", 0, starts[-1]) + 1
        raise InputError(
            f"{source}, line {line}: the quotes of {VARIABLE} do not enclose its value. "
            "Put all the flags in one pair of double quotes."
        )
    return list(_TOKEN.finditer(text, *assignment.span(assignment.lastgroup or 0)))


def _unquoted(tokens: Sequence[re.Match[str]]) -> list[str]:
    return [_QUOTED.sub(r"\2", token[0]) for token in tokens]
