"""Secrets in systemd units and environment files. A line with nothing to hide stays as it is."""

import re
from collections.abc import Callable, Sequence

from kubehop.diff.redact.harmless import harmless
from kubehop.diff.redact.vault import hide
from kubehop.diff.redact.words import (
    redact_arguments,
    redact_argv,
    redact_comment,
    redact_harmless,
    redact_variable,
)

_ENTRY = re.compile(
    r"""(?P<comment>[#;].*)
      | (?P<section>\[(?:Unit|Service|Install)\])
      | (?P<lead>(?:export[ ]+)?(?P<name>[A-Za-z_]\w*)[ \t]*=(?!=)[ \t]*)
        (?P<value>(?:"(?:[^"\\]|\\[\s\S])*+"|'[^']*+')?(?:\\\r?\n|[^\r\n])*)
      | [^\s\ufeff][^\r\n]*""",
    re.VERBOSE,
)
_SIGN = re.compile(r"(?m)^\W*(?:\[Service\]|(?:export +)?[A-Z]+_[A-Z_]+ *=)")
_WORD = re.compile(r"""(?:\\"[^"]*"|"[^"]*"|'[^']*'|\\[^\r\n]|[^\s\\])+""")
_QUOTED = re.compile(r"""\\?(["'])(.*?)\\?\1""", re.DOTALL)


def is_environment(text: str) -> bool:
    return bool(_SIGN.search(text))


def redact_environment(text: str) -> str:
    return _ENTRY.sub(_entry, text)


def _entry(entry: re.Match[str]) -> str:
    if entry["comment"]:
        return redact_comment(entry[0])
    if not entry["name"]:
        return entry["section"] or hide(entry[0])
    name, value = entry["name"], entry["value"]
    if name in harmless("unit"):
        return entry["lead"] + redact_harmless(value)
    if name == "Environment":
        return entry["lead"] + _by_word(value, lambda words: list(map(_assignment, words)), '"')
    if name.startswith("Exec"):
        return entry["lead"] + _by_word(value, redact_argv, '"')
    if not value.strip() and "_" not in name:  # Or the end of something in base64.
        return hide(entry[0])
    is_quoted = value.startswith(("'", '"')) and value.rstrip()[1:].endswith(value[0])
    quote = value[0] if is_quoted else ""
    bare = value.rstrip()[1:-1] if quote else value
    clean = _variable(name, bare)
    return entry[0] if clean == bare else f"{entry['lead']}{quote}{clean}{quote}"


def _assignment(word: str) -> str:
    name, equals, value = word.partition("=")
    return f"{name}={_variable(name, value)}" if equals else hide(word)


def _variable(name: str, value: str) -> str:
    """Redact a variable. Those named KUBE... hold pieces of the kubelet's command line."""
    if name.startswith("KUBE") and value.lstrip(" \t\r\n\\").startswith("-"):
        return _by_word(value, redact_arguments, "'")
    return redact_variable(name, value)


def _by_word(value: str, redact_words: Callable[[Sequence[str]], list[str]], quote: str) -> str:
    """Split as systemd does. A word that changes is put in `quote` if it has spaces."""
    words = [_QUOTED.sub(r"\2", word) for word in _WORD.findall(value)]
    pairs = zip(words, redact_words(words), strict=True)

    def respelled(written: re.Match[str]) -> str:
        word, clean = next(pairs)
        if clean == word:
            return written[0]
        return f"{quote}{clean}{quote}" if re.search(r"\s", clean) else clean

    return _WORD.sub(respelled, value)
