"""The shapes of kubeadm's, the kubelet's and kube-proxy's configuration.

They are built from the schemas, and `config.meaning` decides what each value means.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from kubehop.config.convert import api_of, convert
from kubehop.config.meaning import entry_meaning, is_empty_on_purpose, meaning
from kubehop.config.schema import ARGUMENT_LIST, FieldType, ListOf, MapOf, Struct, schema
from kubehop.diff.shapes.container import FLAG, CommandLine, by_flag, flag_values
from kubehop.diff.shapes.shape import Keyed, Leaf, Path, Record, Shape, expect
from kubehop.model.value import Document


class Unknown(Shape):
    """A field that no schema knows, at any depth."""

    whole = False

    def normal(self, value: Any) -> Any:
        return meaning(value, None)


@dataclass
class EmptyCounts(Record):
    """A mapping that differs from an absent one when it is empty, such as `evictionHard`."""

    field_type: FieldType | None = None

    def parts(self, value: Any, path: Path) -> Document | None:
        return None if is_empty_on_purpose(value, self.field_type) else super().parts(value, path)

    def normal(self, value: Any) -> Any:
        return meaning(value, self.field_type)


class Arguments(Shape):
    """kubeadm's list of names and values, in which a name may repeat."""

    whole = False

    def split(self, value: Any) -> Document:
        values: dict[str, list[str]] = {}
        for item in expect(value, list, "a list of names and values"):
            name = expect(expect(item, dict, "a name and a value").get("name"), str, "a name")
            text = expect(item.get("value", ""), str, f"text for {name} (put it in quotes)")
            values.setdefault(name, []).append(text)
        return by_flag(values)

    def child(self, key: str) -> Shape:
        return FLAG

    def put(self, value: Any, key: str, part: Any) -> Any:
        items = value or []
        at = next((at for at, item in enumerate(items) if item["name"] == key), len(items))
        placed = [{"name": key, "value": text} for text in flag_values(part)]
        return items[:at] + placed + [item for item in items[at:] if item["name"] != key]


class KubeadmConfig(Record):
    """One of kubeadm's documents. It is read as v1beta4, and written back in its own version."""

    def split(self, value: Any) -> Document:
        return _converted(super().split(value), "v1beta4")

    def put(self, value: Any, key: str, part: Any) -> Any:
        return _converted(super().put(self.split(value), key, part), api_of(value))


def _converted(document: Document, api: str) -> Document:
    """Convert it, but keep the fields that v1beta4 lacks: a change to them must still show."""
    result = convert(document, api)
    for section, name in (("apiServer", "timeoutForControlPlane"), ("dns", "type")):
        if isinstance(document.get(section), dict) and name in document[section]:
            result[section][name] = document[section][name]
    return result


_UNKNOWN = Unknown()


def _shape_of(field: FieldType) -> Shape:
    if field is ARGUMENT_LIST:
        return Arguments()
    if isinstance(field, ListOf) and field.named:
        # Kubernetes takes the last of two variables of one name, and rejects two such volumes.
        item = Record(_fields_of(field.named), _UNKNOWN, whole=True)
        return Keyed(item, last_wins="value" in field.named.fields)
    fields: dict[str, Shape] = {}
    rest: Shape = _UNKNOWN
    if isinstance(field, Struct):
        fields = _fields_of(field)
    elif isinstance(field, MapOf):
        rest = Leaf(spell=partial(entry_meaning, field=field.value))
    else:
        return Leaf(spell=partial(meaning, field=field))
    if field.zero_counts:
        return EmptyCounts(fields, rest, field_type=field)
    return Record(fields, rest)


def _fields_of(struct: Struct) -> dict[str, Shape]:
    return {name: _shape_of(field) for name, field in struct.fields.items()}


_CONVERTED = ("ClusterConfiguration", "InitConfiguration", "JoinConfiguration")
_SINGLE_VERSION = ("UpgradeConfiguration", "KubeletConfiguration", "KubeProxyConfiguration")
CONFIGS: dict[str, Shape] = {
    **{kind: KubeadmConfig(_fields_of(schema(kind)), _UNKNOWN) for kind in _CONVERTED},
    **{kind: _shape_of(schema(kind)) for kind in _SINGLE_VERSION},
    "KubeletFlags": CommandLine(),
}
