"""The base of every model value, and its JSON form."""

from typing import Any, TypeVar

import msgspec

from kubehop.model.version import Version

T = TypeVar("T")

Document = dict[str, Any]
"""A Kubernetes object or config as a plain mapping, so that unknown fields survive."""


class Value(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """A frozen record whose fields are camelCase in JSON.

    None is part of a cycle, so the garbage collector need not walk a big cluster's.
    """


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=_encode), indent=2) + b"\n"


def from_json(data: bytes | str, kind: type[T]) -> T:
    """Decode JSON. It raises `msgspec.DecodeError` when the data does not have that shape."""
    return msgspec.json.decode(data, type=kind, dec_hook=_decode)


def _encode(value: object) -> str:
    if isinstance(value, Version):
        return str(value)
    raise NotImplementedError(type(value))


def _decode(kind: type, value: object) -> Version:
    if kind is Version and isinstance(value, str):
        if version := Version.reported(value):
            return version
        if series := Version.reported(f"{value}.0"):
            return series.series
    raise ValueError(f"{value!r} is not a version")
