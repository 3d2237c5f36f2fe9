"""A key such as `apiServer.extraArgs.v`: the place it names in a tree, and the value it takes."""

from dataclasses import dataclass
from typing import Any

from kubehop.config.documents import written
from kubehop.config.documents.mistakes import Mistake, mistakes, unknown_field
from kubehop.config.meaning import by_name
from kubehop.config.scalars import Scalar, unquoted
from kubehop.config.schema import FieldType, ListOf, MapOf, Struct
from kubehop.errors import InputError
from kubehop.model.value import Document


@dataclass(frozen=True)
class Key:
    path: tuple[str, ...]
    holder: Struct | MapOf | ListOf
    """What the last step of the path is a field, key or name in."""
    shape: FieldType

    @classmethod
    def parse(cls, text: str, root: Struct) -> "Key":
        path: tuple[str, ...] = ()
        shape: FieldType = root
        rest = text
        while isinstance(shape, Struct):
            name, dot, rest = rest.partition(".")
            if name not in shape.fields:
                raise InputError(str(Mistake((*path, name), unknown_field(name, shape))))
            path, holder, shape = (*path, name), shape, shape.fields[name]
            if not dot:
                return cls(path, holder, shape)
        # What is left is one name, dots and all: `kubelet.evictionHard.memory.available`.
        if rest and isinstance(shape, MapOf):
            return cls((*path, rest), shape, shape.value)
        if rest and isinstance(shape, ListOf) and (item := shape.named):
            return cls((*path, rest), shape, item.fields.get("value", item))
        raise InputError(
            str(Mistake(path, "can only be named as a whole. Remove the rest of the key."))
        )

    def siblings(self, tree: Document) -> dict[str, Any]:
        """Return everything that stands beside this key, by name, itself included."""
        place: Any = tree
        for name in self.path[:-1]:
            place = place.get(name) or {}
        return by_name(place) if isinstance(place, list) else place

    def read(self, text: str) -> Any:
        """Convert a value from the command line to the type that the schema asks for."""
        value = _typed(_structure(text, self.shape, ".".join(self.path)), self.shape)
        # Checked inside its holder, which has rules for the name too.
        wrong = mistakes(self._holding([value]), self.holder, self.path[:-1])
        problems = []
        for path, problem in wrong:
            inside = () if isinstance(self.shape, Scalar) else path[len(self.path) :]
            problems.append(str(Mistake(self.path + inside, problem)))
        if problems:
            raise InputError("\n".join(problems))
        return value

    def put(self, tree: Document, values: list[Any]) -> None:
        """Set the key in the tree. Only an argument list takes more than one value."""
        *parents, last = self.path
        entries = self._holding(values)
        if isinstance(entries, dict):
            _mapping_at(tree, parents).update(entries)
            return
        parent = _mapping_at(tree, parents[:-1])
        items = parent.get(parents[-1]) or []
        first = next((i for i, item in enumerate(items) if item["name"] == last), len(items))
        later = [item for item in items[first:] if item["name"] != last]
        parent[parents[-1]] = [*items[:first], *entries, *later]

    def remove(self, tree: Document) -> None:
        """Remove the key, which must be present. A list or map that this empties goes too.

        So does a section that would mean something else if it stayed empty.
        """
        *parents, last = self.path
        if isinstance(self.holder, ListOf):
            self.put(tree, [])
        else:
            del _mapping_at(tree, parents)[last]
        stays = isinstance(self.holder, Struct) and not self.holder.zero_counts
        if not stays and not self.siblings(tree):
            del _mapping_at(tree, parents[:-1])[parents[-1]]

    def _holding(self, values: list[Any]) -> list[Any] | Document:
        name = self.path[-1]
        if not isinstance(self.holder, ListOf):
            return {name: values[-1]}
        if isinstance(self.shape, Scalar):
            return [{"name": name, "value": value} for value in values]
        return [value | {"name": name} if isinstance(value, dict) else value for value in values]


def _mapping_at(tree: Document, path: list[str]) -> Document:
    """Return the mapping at a path, and create it if it is absent."""
    for name in path:
        if tree.get(name) is None:
            tree[name] = {}
        tree = tree[name]
    return tree


def _structure(text: str, shape: FieldType, source: str) -> Any:
    """Parse lists and maps, and leave every scalar as text."""
    bare = text.strip()
    if isinstance(shape, Scalar) or not bare.startswith(("[", "{")):
        return text
    if isinstance(shape, ListOf) and isinstance(shape.item, Scalar) and bare.endswith("]"):
        # Not as YAML, which would choke on `*.example.com` and `::1`.
        return [item.strip().strip("\"'") for item in bare[1:-1].split(",") if item.strip()]
    return written.documents(bare, source)[0].spelling()


def _typed(value: Any, shape: FieldType | None) -> Any:
    match shape, value:
        case Scalar(is_text=False), str():
            return unquoted(value.strip())
        case Struct(fields), dict():
            return {name: _typed(child, fields.get(name)) for name, child in value.items()}
        case MapOf(item), dict():
            return {name: _typed(child, item) for name, child in value.items()}
        case ListOf(item), list():
            return [_typed(child, item) for child in value]
    return value
