"""What a setting means, apart from spelling: `5m` is `5m0s`, and most zero values are absent."""

from collections.abc import Iterator
from typing import Any

from kubehop.config.scalars import Scalar
from kubehop.config.schema import FieldType, ListOf, MapOf, Struct
from kubehop.model.difference import Difference


def differences(
    old: Any, new: Any, shape: FieldType | None, path: tuple[str, ...] = ()
) -> Iterator[Difference]:
    """Each changed value, labelled with its key in `config set`."""
    before, after = _children(old, shape), _children(new, shape)
    if before is None or after is None:
        if _meaning(old, shape) != _meaning(new, shape):
            yield Difference(path, ".".join(path), old, new)
        return
    for name in sorted(before | after):
        was, now, place = before.get(name), after.get(name), (*path, name)
        if isinstance(shape, Struct):
            yield from differences(was, now, shape.fields.get(name), place)
        elif was != now:  # In a map even an empty value counts: `--flag=`, or a gate set to false.
            yield Difference(place, ".".join(place), was, now)


def respelled(new: Any, old: Any, shape: FieldType | None) -> Any:
    """`new`, spelled as `old` wherever they mean the same, so that no false change is written."""
    if not any(differences(old, new, shape)):
        return old
    if not (isinstance(shape, Struct) and isinstance(old, dict) and isinstance(new, dict)):
        return new
    fields = {n: respelled(new.get(n), old.get(n), shape.fields.get(n)) for n in old | new}
    return {n: value for n, value in fields.items() if value is not None or old.get(n, 0) is None}


def by_name(items: list[Any]) -> dict[str, Any]:
    """Arguments, variables or volumes as a map. A repeated name has a list of its values."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        rest = {key: value for key, value in item.items() if key != "name" and value}
        plain = rest.keys() <= {"value"}
        groups.setdefault(item["name"], []).append(rest.get("value", "") if plain else rest)
    return {name: group[0] if len(group) == 1 else group for name, group in groups.items()}


def _children(value: Any, shape: FieldType | None) -> dict[str, Any] | None:
    if _is_empty_on_purpose(value, shape):
        return None
    if isinstance(shape, Struct | MapOf) and isinstance(value, dict | None):
        return value or {}
    if isinstance(shape, ListOf) and shape.named and isinstance(value, list | None):
        items = value or []
        if all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in items):
            return by_name(items)
    return None


def _meaning(value: Any, shape: FieldType | None) -> object:
    if isinstance(shape, Scalar) and shape.accepts(value):
        meaning = shape.meaning(value)
        return meaning if meaning or shape.zero_counts else None
    return None if value == [] and not _is_empty_on_purpose(value, shape) else value


def _is_empty_on_purpose(value: Any, shape: FieldType | None) -> bool:
    """As `evictionHard: {}`, which turns off the thresholds that an absent one has."""
    return shape is not None and shape.zero_counts and value in ({}, [])
