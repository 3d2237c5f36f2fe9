"""Replace secrets by markers. Equal secrets get equal markers, so a diff stays true."""

import hashlib
import json
import re
from typing import Any

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model.difference import Difference
from kubehop.model.value import Document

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
_VALUE = r"""(?P<quote>["'])?(?P<value>(?(quote)[^\n]*?(?=(?P=quote))|[^\s"'\\|>{\[][^\s"'\\]*))"""
_NAME = r"(?<![\w./-])(?P<name>[\w.-]+)"
# Each finds a name and looks ahead to its value, which may hold further names.
_ASSIGNMENTS = [
    re.compile(rf"{_NAME}(?=(?:=|[\"']?: +){_VALUE})"),
    re.compile(rf"(?<![\w-])(?P<name>--[\w.-]+)(?=(?: +|\n *- )(?!-){_VALUE})"),
    re.compile(rf"\bname: {_NAME}(?=\s+value: +{_VALUE})"),
]
_GATES = re.compile(r"(true|false)(,\w+=(true|false))*")


def redact(text: str) -> str:
    """Redact YAML, JSON or plain text. The layout is kept unless that would leave a secret in."""
    in_place = _redact_words(text)
    documents = _documents(text)
    if not documents:
        return in_place
    clean = [_redact_value(document) for document in documents]
    if _documents(in_place) == clean:
        return in_place
    if len(clean) == 1 and text.lstrip().startswith(("{", "[")):
        return json.dumps(clean[0], indent=2, default=str) + "\n"
    return yamlio.dump(*clean)


def redact_document(document: Document) -> Document:
    clean: Document = _redact_value(document)
    return clean


def redact_difference(difference: Difference) -> Difference:
    names = [name for name in difference.path[-2:] if name != "value"]
    old, new = (
        _redact_value(value, "".join(names[-1:])) for value in (difference.old, difference.new)
    )
    return replace(difference, old=old, new=new)


def _documents(text: str) -> list[Any]:
    """The mappings and lists that the text holds, or none if it is other text."""
    try:
        documents = yamlio.load_all(text, "text")
    except InputError:
        return []
    return documents if all(isinstance(each, dict | list) for each in documents) else []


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
    if _is_secret(name, str(value)):
        return _marker(str(value))
    if not isinstance(value, str):
        return value
    if flag := _FLAG.fullmatch(value):
        return f"{flag[1]}={_redact_value(flag[2], flag[1])}"
    return redact(value) if "\n" in value or value.startswith("{") else _redact_words(value)


def _is_valued_by(flag: Any, item: Any) -> bool:
    return bool(re.fullmatch(r"--?[\w.-]+", str(flag))) and not str(item).startswith("-")


def _redact_words(text: str) -> str:
    text = _PRIVATE_KEY.sub(lambda key: _marker(key[0]), text)
    text = _TOKEN.sub(lambda token: _marker(token[0]), text)
    text = _URL_PASSWORD.sub(lambda url: url["lead"] + _marker(url["value"]), text)
    for pattern in _ASSIGNMENTS:
        pieces, done = [], 0
        for match in pattern.finditer(text):
            if match.start() >= done and _is_secret(match["name"], match["value"]):
                pieces += [text[done : match.start("value")], _marker(match["value"])]
                done = match.end("value")
        text = "".join([*pieces, text[done:]])
    return text


def _is_secret(name: str, value: str) -> bool:
    harmless = _HARMLESS_VALUE.fullmatch(value) or _GATES.fullmatch(value)
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name) and not harmless


def _marker(secret: str) -> str:
    if re.fullmatch(r"redacted-[0-9a-f]{8}", secret):
        return secret
    return f"redacted-{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:8]}"
