"""The names whose values may be shown."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from kubehop.config.schema import API_VERSIONS, FieldType, ListOf, MapOf, Struct, schema

_CREDENTIALS = ("token", "tlsBootstrapToken", "certificateKey", "staticPodURLHeader")
_FREE_TEXT = ("description", "value")


@cache
def harmless(section: str) -> frozenset[str]:
    """Return one section of harmless.toml.

    `fields` and `maps` also have those of the config schemas.
    """
    names = set(_table()[section].split())
    if section in ("fields", "maps"):
        names |= {name for name, is_map in _config_fields() if is_map == (section == "maps")}
    return frozenset(names - {*_CREDENTIALS, *_FREE_TEXT})


@cache
def _table() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "harmless.toml").read_text(encoding="utf-8"))


def _config_fields() -> Iterator[tuple[str, bool]]:
    for kind, versions in API_VERSIONS.items():
        for version in versions:
            yield from _fields(kind, schema(kind, version.rpartition("/")[2]))


def _fields(name: str, shape: FieldType) -> Iterator[tuple[str, bool]]:
    """Yield the name of each field that holds values, and whether it is a map of them."""
    if isinstance(shape, Struct):
        for field, child in shape.fields.items():
            yield from _fields(field, child)
    elif isinstance(shape, ListOf):
        yield from _fields(name, shape.item)
    else:
        yield name, isinstance(shape, MapOf)
