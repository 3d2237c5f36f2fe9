"""The one place where a plan, a snapshot or any other result loses its secrets.

A value keeps its type. What kubehop takes as an instruction is never altered.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import fields, replace

from kubehop.diff.redact import (
    redact,
    redact_argv,
    redact_difference,
    redact_document,
    redact_file,
    redact_patch,
)
from kubehop.diff.redact.documents import redact_value
from kubehop.diff.redact.vault import hide, vault
from kubehop.model import layout
from kubehop.model.cluster.machine import Certificate, File, Process
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.difference import Difference
from kubehop.model.planning.plan import Change, Edit, Intent
from kubehop.model.planning.request import Pool, Request
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import Send, Write
from kubehop.model.status import Disagreement
from kubehop.model.value import Document
from kubehop.plan.edits.find import stamp_of

T = TypeVar("T")

_KEPT_WHOLE = (Request, Pool, Route, Certificate, Edit, Disagreement, Intent)
"""Instructions, public facts, and what is made of redacted values from the start."""
_NAMES = frozenset(
    {"name", "node", "nodes", "cordoned", "path", "source", "target", "key", "check", "label"}
    | {"labels", "selector", "cluster", "uid", "ca", "staged", "images", "tolerated"}
)
"""The fields that name something."""
_MESSAGES = frozenset(
    {"message", "fix", "reason", "problem", "unreadable", "unread", "deferred", "error", "notes"}
    | {"unified", "rejected", "unasked", "run", "why", "outage", "unreached", "missing"}
)
"""The fields for free text. Several lines in any other field are taken for a file."""
_DIGEST = re.compile(r"[0-9a-f]{64}")


def redacted(value: T) -> T:
    clean: T = _Redaction().of(value, "")
    return clean


def remember_secrets(snapshot: Snapshot) -> None:
    """Go through all that was read, so that a message which quotes a secret of it can be told."""
    redaction = _Redaction()
    read: list[Any] = [redacted(replace(snapshot, nodes=(), renders={}, proofs={})).objects]
    for node in snapshot.nodes:
        read += [node.name, node.address, *node.labels.values()]
        if machine := node.machine:
            read += [*machine.files, *(redaction.argv(p.argv) for p in machine.processes.values())]
            read += [redaction.on_node(path, file).text for path, file in machine.files.items()]
    for text in set(_texts(read)):
        vault().declare_public(text)


def safe_digest(write: Write) -> str:
    """Return the digest of the redacted text.

    It changes with a secret, but confirms no guess at one.
    """
    return redacted(write).digest


class _Redaction:
    """One pass over a value. Thousands of workers share a few texts, so each is redacted once."""

    def __init__(self) -> None:
        self.file = cache(redact_file)
        self.argv = cache(lambda argv: tuple(redact_argv(argv)))
        self._message = cache(redact)

    def of(self, value: Any, field: str) -> Any:
        """Redact a value that stands under the name `field`."""
        if isinstance(value, str):
            return self._text(value, field)
        if isinstance(value, Struct):
            return self._record(value)
        if isinstance(value, dict):
            return {key: self.of(item, field or str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.of(item, field) for item in value]
        if isinstance(value, tuple):
            return tuple(self.of(item, field) for item in value)
        return value

    def on_node(self, path: str, file: File) -> File:
        digest = self._digest(file.text, path, file.digest)
        return replace(file, text=self.file(file.text, path), digest=digest)

    def _text(self, text: str, field: str) -> str:
        if field in _NAMES:
            return text
        if field == "patches":
            return redact_patch(text)
        # A digest would confirm a guess at a password, if that is all that is unknown of a file.
        if field == "fingerprint" or _DIGEST.fullmatch(text):
            return hide(text)
        return self.file(text) if "\n" in text and field not in _MESSAGES else self._message(text)

    def _record(self, record: Any) -> Any:
        if isinstance(record, _KEPT_WHOLE):
            return record
        if isinstance(record, Difference):
            return redact_difference(record)
        if isinstance(record, Change):
            old, new = (redact_value(side, record.path) for side in (record.old, record.new))
            return replace(record, old=old, new=new)
        changed = {}
        kind: type[Struct] = type(record)
        for name, holds_documents in _fields(kind):
            value = getattr(record, name)
            changed[name] = self._field(record, name, value, holds_documents)
        return replace(record, **changed)

    def _field(self, record: Any, name: str, value: Any, holds_documents: bool) -> Any:
        match record, name:
            case Write(text=str()), "text":
                return self.file(value, record.path)
            case Write(text=str(text)), "digest":
                return self._digest(text, record.path, value)
            case Write(), "expected" if value in vault().safe_digests:
                return vault().safe_digests[value]
            case Send(text=str()), "text":
                return hide(value)
            case Process(), "argv":
                return self.argv(value)
            case Snapshot(), "objects":
                return {key: _object(document) for key, document in value.items()}
        if isinstance(value, dict) and any(isinstance(each, File) for each in value.values()):
            return {path: self.on_node(path, file) for path, file in value.items()}
        return _documents(value) if holds_documents else self.of(value, name)

    def _digest(self, text: str, path: str, real: str) -> str:
        safe = real
        if (clean := self.file(text, path)) != text:
            vault().watch_for(real)
            safe = hashlib.sha256(clean.encode(errors="replace")).hexdigest()
        vault().safe_digests[real] = safe
        return safe


@cache
def _fields(kind: type[Struct]) -> list[tuple[str, bool]]:
    """List the name of each field, and whether its type leaves its content open."""

    def is_open(annotation: Any) -> bool:
        return annotation in (Any, object) or any(map(is_open, get_args(annotation)))

    return [(field.name, is_open(field.type)) for field in fields(kind)]


def _documents(value: Any) -> Any:
    clean = redact_value(value)
    return tuple(clean) if isinstance(value, tuple) else clean


def _object(document: Document) -> Document:
    """Redact an object.

    A stamp that fits its data is replaced by one that fits the redacted data.
    """
    clean = redact_document(document)
    annotations = (document.get("metadata") or {}).get("annotations") or {}
    if "data" in document and annotations.get(layout.CONFIG_STAMP) == stamp_of(document):
        clean["metadata"]["annotations"][layout.CONFIG_STAMP] = stamp_of(clean)
    return clean


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)
