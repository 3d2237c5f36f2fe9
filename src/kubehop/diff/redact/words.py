"""Secrets in single values: flags, variables, comments and command lines."""

import re
from collections.abc import Sequence

from kubehop.diff.redact.harmless import harmless
from kubehop.diff.redact.prose import redact_address, redact_shapes
from kubehop.diff.redact.vault import MARKER, hide

# These say too little to be a secret, under any name.
_TRIVIAL = re.compile(r"|-|(?i:true|false)|-?\d{1,3}|(\d{1,6}(ms|s|m|h)){1,3}")
_PATH = re.compile(r"(/[\w.@+-]+)+/?")
_NAMES_A_PATH = re.compile(r"(?i)(file|dir|path|config)$")
_SYSTEM_PATH = re.compile(r"/(s?bin|etc|opt|run|sys|usr|var)(/[\w.@+-]+)+/?")
_HEALTH_QUERY = re.compile(r"(verbose&?|exclude=[\w/-]+&?|serializable=(true|false)&?)*")
_REFERENCE = re.compile(r"(\$\(\w+\)|\$\{\w+\}|^\$[A-Z]+_[A-Z_]+$)")
_FLAG = re.compile(r"(--?[A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_PROGRAM = re.compile(r"--|etcd|kubelet|kube-(apiserver|controller-manager|scheduler|proxy)")


def redact_harmless(value: str) -> str:
    """Redact a value under a harmless name. It may still hold a login."""
    login, at, place = value.rpartition("@")
    if at and ":" in login and "://" not in login and not place.startswith("sha256:"):
        return redact_address(value)
    if value.startswith("/"):  # A probe's path may have a query.
        path, mark, query = value.partition("?")
        value = path + mark + (query if _HEALTH_QUERY.fullmatch(query) else hide(query))
    return redact_shapes(value)


def redact_unknown(name: str, value: str) -> str:
    """Hide a value under a name that is not known. References to variables stay."""
    if _TRIVIAL.fullmatch(value) or (_NAMES_A_PATH.search(name) and _PATH.fullmatch(value)):
        return value
    pieces = _REFERENCE.split(value)
    pieces[::2] = map(hide, pieces[::2])
    return "".join(pieces)


def redact_flag(name: str, value: str) -> str:
    known = name.lstrip("-") in harmless("flags")
    return redact_harmless(value) if known else redact_unknown(name, value)


def redact_flag_name(name: str) -> str:
    """Hide a value that is glued to a short flag, as in `-phunter2`."""
    is_glued = not name.startswith("--") and len(name) > 3 and name[1:] not in harmless("flags")
    return f"-{hide(name[1:])}" if is_glued else name


def redact_variable(name: str, value: str) -> str:
    upper = name.upper()
    if upper in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        scheme, separator, address = value.partition("://")
        return scheme + separator + redact_address(address) if separator else redact_address(value)
    if upper.startswith("ETCD_") and upper not in harmless("variables"):  # Each stands for a flag.
        return redact_flag(name[5:].lower().replace("_", "-"), value)
    return redact_harmless(value) if upper in harmless("variables") else redact_unknown(name, value)


def redact_comment(comment: str) -> str:
    """Hide a comment's text. Its sign, such as `#`, and the space around the text stay."""
    text = comment.strip().lstrip("#;").strip()
    before, _, after = comment.rpartition(text or "\0")
    return before + hide(text) + after


def redact_argv(argv: Sequence[str]) -> list[str]:
    """Redact a command line that starts with its program."""
    return [*map(redact_program, argv[:1]), *redact_arguments(argv[1:])]


def redact_program(word: str) -> str:
    if re.fullmatch(r"[\w./][\w./+-]*", word):
        return word
    return redact_arguments([word])[0]


def redact_arguments(words: Sequence[str]) -> list[str]:
    """Redact the words of a command line that follow its program."""
    clean, waiting = [], ""
    for word in words:
        flag = _FLAG.fullmatch(word)
        if flag and flag[2] is not None:
            clean.append(f"{redact_flag_name(flag[1])}={redact_flag(flag[1], flag[2])}")
        elif flag:
            clean.append(redact_flag_name(word))
        elif _PROGRAM.fullmatch(word) or MARKER.fullmatch(word):
            clean.append(word)
        elif waiting.startswith("--") or waiting[1:] in harmless("flags"):
            clean.append(redact_flag(waiting, word))
        else:
            clean.append(word if _SYSTEM_PATH.fullmatch(word) else redact_unknown("", word))
        waiting = word if flag and flag[2] is None else ""
    return clean
