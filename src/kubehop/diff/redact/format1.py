"""How plans of format 1, and the edit IDs of their time, were redacted: by a list of names.

It serves only to recognise those. Its results are compared and never shown, and must not change.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from kubehop import yamlio
from kubehop.diff.redact.documents import load_documents

FORMAT1_MARKER = re.compile(r"redacted-[0-9a-f]{8}\b")

_SECRET_NAME = re.compile(
    r"token|passw(or)?d|passphrase|secret|(key.?data|(api|access|private|certificate).?key)$", re.I
)
# These name, locate or tune a secret without being one.
_ABOUT_A_SECRET = re.compile(
    r"(file|path|dir|name|namespace|ref|url|endpoint|ttl|expiration|period|seconds|timeout"
    r"|cert-hash|syncs|version|strategy|policy)s?$",
    re.I,
)
_HARMLESS_VALUE = re.compile(
    r"|true|false|null|redacted-[0-9a-f]{8}|\$[({]?[A-Z_]+[)}]?|/(etc|var|run|opt|srv|usr)/\S*"
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL
)
_URL_PASSWORD = re.compile(r"(?P<lead>://[^\s/:@\"']*:)(?P<value>[^\s/\"]+)(?=@)")
_TOKEN = re.compile(
    r"(?<=\bBearer )[\w.~+/=-]{16,}"
    r"|(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+"  # A JWT.
    r"|(?<![\w./-])[a-z0-9]{6}\.(?=[a-z]*[0-9])[a-z0-9]{16}(?![\w/-]|\.\w)"  # A bootstrap token.
)
_FLAG = re.compile(r"(--?[\w.-]+)=(.*)", re.DOTALL)
_VALUE = re.compile(
    r"""(?P<quote>["'])?(?P<value>(?(quote)[^\n]*?(?=(?P=quote))|[^\s"'\\|>{\[][^\s"'\\]*))"""
)
_NAME = r"(?<![\w./-])(?P<name>[\w.-]+)"
# Each finds a name, and ends where its value starts.
_ASSIGNMENTS = [
    re.compile(rf"{_NAME}(?:=|[\"']?: +)"),
    re.compile(r"(?<![\w-])(?P<name>--[\w.-]+)(?: +|\n *- )(?![- ])"),
    re.compile(rf"\bname: {_NAME}\s+value: +"),
]
_GATES = re.compile(r"(true|false)(,\w+=(true|false))*")


def format1_value(value: Any, path: Sequence[str] = ()) -> Any:
    """Redact one side of a difference as plan format 1 did."""
    names = [name for name in path[-2:] if name != "value"]
    return _redact_value(value, "".join(names[-1:]))


def _redact_text(text: str) -> str:
    """Redact YAML, JSON or plain text. The layout is kept unless that would leave a secret in."""
    in_place = _redact_words(text)
    documents = load_documents(text)
    if not documents:
        return in_place
    clean = [_redact_value(document) for document in documents]
    if load_documents(in_place) == clean:
        return in_place
    if len(clean) == 1 and text.lstrip().startswith(("{", "[")):
        return json.dumps(clean[0], indent=2, default=str) + "\n"
    return yamlio.dump(*clean)


def _redact_value(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        # In env and extraArgs, the name stands beside the value.
        names = {"value": str(value.get("name", ""))}
        return {key: _redact_value(item, names.get(key, str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [
            _redact_value(item, str(before) if _is_valued_by(before, item) else name)
            for before, item in zip([None, *value], value, strict=False)
        ]
    if value is None or isinstance(value, bool):
        return value
    if _names_a_secret(name) and not _is_harmless(str(value)):
        return _marker(str(value))
    if not isinstance(value, str):
        return value
    if flag := _FLAG.fullmatch(value):
        return f"{flag[1]}={_redact_value(flag[2], flag[1])}"
    return _redact_text(value) if "\n" in value or value.startswith("{") else _redact_words(value)


def _is_valued_by(flag: Any, item: Any) -> bool:
    return bool(re.fullmatch(r"--?[\w.-]+", str(flag))) and not str(item).startswith("-")


def _redact_words(text: str) -> str:
    text = _PRIVATE_KEY.sub(lambda key: _marker(key[0]), text)
    text = _TOKEN.sub(lambda token: _marker(token[0]), text)
    text = _URL_PASSWORD.sub(lambda url: url["lead"] + _marker(url["value"]), text)
    for pattern in _ASSIGNMENTS:
        pieces, done = [], 0
        for named in pattern.finditer(text):
            if named.start() < done or not _names_a_secret(named["name"]):
                continue
            if (match := _VALUE.match(text, named.end())) and not _is_harmless(match["value"]):
                pieces += [text[done : match.start("value")], _marker(match["value"])]
                done = match.end("value")
        text = "".join([*pieces, text[done:]])
    return text


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _is_harmless(value: str) -> bool:
    return bool(_HARMLESS_VALUE.fullmatch(value) or _GATES.fullmatch(value))


def _marker(secret: str) -> str:
    if FORMAT1_MARKER.fullmatch(secret):
        return secret
    return f"redacted-{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:8]}"
