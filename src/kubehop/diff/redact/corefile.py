"""Secrets in a Corefile. Its layout and the names of its plugins stay."""

import re

from kubehop.config.documents.corefile import TOKEN
from kubehop.diff.redact.harmless import harmless
from kubehop.diff.redact.vault import hide
from kubehop.diff.redact.words import redact_comment, redact_harmless, redact_unknown

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_ADDRESS = re.compile(r"\d+(\.\d+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")
_ZONE = re.compile(r"(\w+://)?[\w-]*[.:][\w./:-]*[,{]?|\(\w+\)")
_NAME_REWRITE = re.compile(r"rewrite( stop| continue)? name ")


def redact_corefile(text: str) -> str:
    statements: list[list[str]] = [[]]
    for token in TOKEN.findall(text):
        if token in ("\n", "{", "}") or token.startswith("#"):
            statements += [[token], []]
        else:
            statements[-1].append(token)
    clean: list[str] = []
    blocks: list[bool] = []  # For each that is open, whether it is a server's or a known plugin's.
    last_is_known = True
    for words in filter(None, statements):
        if words[0] == "{":
            blocks.append(not blocks or last_is_known)
        elif words[0] == "}":
            blocks = blocks[:-1]
        elif words[0] != "\n" and not words[0].startswith("#"):
            last_is_known = (not blocks or blocks[-1]) and _is_known(words, at_top=not blocks)
        clean += _statement(words, last_is_known)
    tokens = iter(clean)
    return TOKEN.sub(lambda _: next(tokens), text)


def _is_known(words: list[str], at_top: bool) -> bool:
    return bool(
        words[0] in harmless("directives")
        or _ADDRESS.fullmatch(words[0])  # An entry of `hosts`.
        or _NAME_REWRITE.match(" ".join(words))
        or (at_top and all(map(_ZONE.fullmatch, words)))
    )


def _statement(words: list[str], is_known: bool) -> list[str]:
    name, *arguments = words
    if name in ("\n", "{", "}"):
        return words
    if name.startswith("#"):
        return [redact_comment(name)]
    if is_known:
        return list(map(redact_harmless, words))
    # A word that stands alone may be a value as well as a plugin.
    is_named = _NAME.fullmatch(name) and arguments
    return [name if is_named else hide(name), *(redact_unknown("", word) for word in arguments)]
