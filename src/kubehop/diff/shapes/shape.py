"""Shapes say how a document splits into named parts, and which spellings mean the same.

A shape works on the document as it was written, in both directions: `split` finds the parts and
`put` replaces one. Comparing, merging and printing all walk the same shapes, so they agree.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kubehop.errors import InputError
from kubehop.model.value import Document

Path = tuple[str, ...]


class WrongShapeError(Exception):
    """Says what is wrong with a value. `Shape.parts` adds where."""


class Shape:
    """Any value, taken as written. Subclasses know more."""

    whole = True
    """Whether an empty value differs from an absent one. Adding it is then one difference."""

    def split(self, value: Any) -> Document | None:
        """Return the parts by name, or None for a value that has no parts."""
        return value if isinstance(value, dict) else None

    def child(self, key: str) -> "Shape":
        return self

    def put(self, value: Any, key: str, part: Any) -> Any:
        """Return a copy of the value with one part replaced, or removed if `part` is None."""
        mapping = value if isinstance(value, dict) else {}
        if part is None:
            return {name: kept for name, kept in mapping.items() if name != key}
        return {**mapping, key: part}

    def normal(self, value: Any) -> Any:
        """Return the one spelling of a value that has no parts. None if it says nothing."""
        return value

    def parts(self, value: Any, path: Path) -> Document | None:
        if value is None:
            return None if self.whole else {}
        try:
            return self.split(value)
        except WrongShapeError as error:
            raise InputError(f"{'.'.join(path) or 'The document'}: {error}. Correct it.") from None

    def meaning(self, value: Any, path: Path = ()) -> Any:
        """Return plain data that is equal exactly when two values mean the same."""
        parts = self.parts(value, path)
        if parts is None:
            return None if value is None else self.normal(value)
        meanings = {key: self.child(key).meaning(part, (*path, key)) for key, part in parts.items()}
        present = {key: meaning for key, meaning in meanings.items() if meaning is not None}
        return present if present or self.whole else None


ANY = Shape()


@dataclass
class Leaf(Shape):
    """A value without parts. Spelling out its default is the same as leaving it out."""

    default: Any = None
    spell: Callable[[Any], Any] = lambda value: value

    def split(self, value: Any) -> None:
        return None

    def normal(self, value: Any) -> Any:
        spelled = self.spell(value)
        return None if spelled == self.default else spelled


@dataclass
class Record(Shape):
    """A mapping. Fields that are not listed have the shape `rest`."""

    fields: Mapping[str, Shape] = field(default_factory=dict)
    rest: Shape = ANY
    whole: bool = False

    def split(self, value: Any) -> Document:
        return dict(expect(value, dict, "a mapping"))

    def child(self, key: str) -> Shape:
        return self.fields.get(key, self.rest)


@dataclass
class Keyed(Shape):
    """A list of mappings that are told apart by a key, not by position."""

    item: Shape
    key: Callable[[Document], object] = lambda item: item.get("name")
    last_wins: bool = False
    whole = False

    def split(self, value: Any) -> Document:
        items: Document = {}
        for item in expect(value, list, "a list"):
            key = self.key(expect(item, dict, "a mapping for each entry"))
            if not isinstance(key, str | int):
                raise WrongShapeError("an entry lacks the name, path or port that identifies it")
            if str(key) in items and not self.last_wins:
                raise WrongShapeError(f"{key!r} is listed twice")
            items[str(key)] = item
        return items

    def child(self, key: str) -> Shape:
        return self.item

    def put(self, value: Any, key: str, part: Any) -> Any:
        items = value or []
        if any(str(self.key(item)) == key for item in items):
            items = [part if str(self.key(item)) == key else item for item in items]
        else:
            items = [*items, part]
        return [item for item in items if item is not None]


def overlap(one: Path, other: Path) -> bool:
    """Whether the two are the same place, or one lies inside the other."""
    return one[: len(other)] == other[: len(one)]


def expect(value: Any, kind: type, wanted: str) -> Any:
    """Return the value if it has that type, and raise WrongShapeError otherwise."""
    if not isinstance(value, kind):
        names = {dict: "a mapping", list: "a list", str: "text", type(None): "nothing"}
        actual = names.get(type(value)) or str(value).lower()
        raise WrongShapeError(f"expected {wanted}, found {actual}")
    return value


def defaults(**values: object) -> dict[str, Shape]:
    """Return a shape for each field, in which its default equals leaving it out."""
    return {name: Leaf(value) for name, value in values.items()}


def _unordered(value: Any) -> Any:
    return sorted({str(item) for item in value}) if isinstance(value, list) else value


IGNORED = Leaf(spell=lambda _: None)
SET = Leaf([], _unordered)
