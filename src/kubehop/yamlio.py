"""YAML as Kubernetes' Go programs read it. Every document that kubehop reads comes through here."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kubehop.errors import InputError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_ALIASED_NODES = 100_000
MAX_ALIASED_TEXT = 4 * 2**20
MAX_DIGITS = 1000

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
# Unlike PyYAML, Go reads `y` as true and `1e3` as a number, and leaves `12:30` and dates as text.
_SCALARS = (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", f"{_TRUE}|{_FALSE}", list("yYnNtTfFoO")),
    ("int", r"[-+]?(0b[01_]+|0o?[0-7_]+|0x[0-9a-fA-F_]+|0|[1-9][0-9_]*)", list("-+0123456789")),
    ("float", r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?", list("-+0123456789.")),
    ("merge", "<<", ["<"]),
)


class RepeatedKey(NamedTuple):
    key: str
    line: int


class _Loader(yaml.CSafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.repeated: list[RepeatedKey] = []

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if node.id != "mapping":
            raise _marked(f"the tag {node.tag} needs a mapping", node)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _marked("a key must be plain text", key)
            is_typed = key.tag not in (f"{_TAG}str", f"{_TAG}merge")
            name = _key(self.construct_object(key)) if is_typed else key.value  # `yes` is `true`.
            if name in seen:
                self.repeated.append(RepeatedKey(key.value, key.start_mark.line + 1))
            seen.add(name)
        return {_key(key): value for key, value in super().construct_mapping(node, deep).items()}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


class _Decoder(yaml.reader.Reader):
    """PyYAML's decoding of bytes, for files that need not be YAML."""

    def check_printable(self, data: str) -> None:
        """Which characters are allowed is for each format's parser to say."""

    @property
    def text(self) -> str:
        return str(self.buffer).removeprefix("\ufeff").removesuffix("\0")  # Its end mark.


def _marked(problem: str, where: yaml.Node | yaml.Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)  # type: ignore[arg-type]


def _key(key: object) -> str:
    """Kubernetes turns YAML into JSON first, where every key is text."""
    return key if isinstance(key, str) else str(key).lower()


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int:
    digits = loader.construct_scalar(node).replace("_", "")
    if len(digits) > MAX_DIGITS:
        raise _marked(f"a number has over {MAX_DIGITS:,} digits", node)
    return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)


def _float(loader: _Loader, node: yaml.ScalarNode) -> float:
    return float(loader.construct_scalar(node).replace("_", ""))


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar(f"{_TAG}str", text, style="|" if "\n" in text else None)


_Loader.yaml_implicit_resolvers = {}
for _name, _pattern, _first in _SCALARS:
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), _first)
_Loader.add_constructor(f"{_TAG}bool", lambda _, node: node.value in _TRUE.split("|"))
_Loader.add_constructor(f"{_TAG}float", _float)
_Loader.add_constructor(f"{_TAG}int", _integer)
for _name in ("timestamp", "binary"):
    _Loader.add_constructor(_TAG + _name, lambda _, node: node.value)
for _name in ("set", "omap", "pairs"):  # JSON has no such types.
    del _Loader.yaml_constructors[_TAG + _name]
_Dumper.add_representer(str, _text)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A user's file as text: UTF-8, or UTF-16 with a byte-order mark, with any line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
        raise InputError(f"{path} is over {size}. Check that it is the right file.")
    try:
        text = _Decoder(data).text
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:  # UTF-16 with no mark, or no text at all.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: there is a NUL byte. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def load_all(text: str, source: str, *, strict: bool = False) -> list[Any]:
    """Every document that is not empty. `source` names the text in errors.

    Of a repeated key the last one counts, as in Kubernetes. `strict` refuses it, for a file that
    the operator can correct before anything runs it.
    """
    documents, repeated = _read(text, source)
    if strict and repeated:
        key, line = repeated[0]
        raise InputError(f"{source}, line {line}: duplicate key {key!r}. Correct the YAML.")
    return documents


@lru_cache(maxsize=512)  # Thousands of workers share a few texts.
def repeated_keys(text: str) -> tuple[RepeatedKey, ...]:
    """List the keys that stand a second time in their mapping. Text that is no YAML has none."""
    try:
        return tuple(_read(text, "")[1])
    except InputError:
        return ()


def _read(text: str, source: str) -> tuple[list[Any], list[RepeatedKey]]:
    try:
        _check_limits(text)
        loader, documents = _Loader(text), []
        while loader.check_data():  # type: ignore[no-untyped-call]
            documents.append(loader.get_data())
        return [item for item in documents if item is not None], loader.repeated
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # An unquoted password that starts with `!` reads as a tag.
        problem = re.sub(
            r"(?<=the tag) '!.*",
            " there (put text that starts with ! in quotes)",
            str(error.problem),
        )
        raise InputError(f"{source}, line {line}: {problem}. Correct the YAML.") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"{source}, line {line}: {error.reason}. Correct the YAML.") from None
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{source}: {cause}. Correct the YAML.") from None


def load(text: str, source: str, *, strict: bool = False) -> dict[str, Any]:
    """The one mapping that the text must hold."""
    documents = load_all(text, source, strict=strict)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"{source}: expected one YAML mapping. Check that it is the right file.")
    return documents[0]


def dump(*documents: object) -> str:
    """Keys come out sorted, as kubeadm writes them."""
    return yaml.dump_all(documents, Dumper=_Dumper, width=2**20, allow_unicode=True)


@dataclass
class _Extent:
    """How much a value holds once its aliases are expanded."""

    values: int = 1
    characters: int = 0
    depth: int = 0

    def add(self, child: "_Extent") -> None:
        self.values += child.values
        self.characters += child.characters
        self.depth = max(self.depth, child.depth + 1)


def _check_limits(text: str) -> None:
    """Walk the events first: the C composer recurses without bound, and aliases multiply."""
    anchored: dict[str | None, _Extent] = {}
    opened: list[tuple[str | None, _Extent]] = []
    aliased = _Extent(values=0)
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, _Extent(depth=1)))
            _check_depth(len(opened), event)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, extent = opened.pop()
            anchored[anchor] = extent
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = extent = _Extent(characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _marked("an alias refers to itself", event)
            extent = anchored.get(event.anchor, _Extent())
            aliased.add(extent)
            _check_depth(len(opened) + extent.depth, event)
            _check_aliased(aliased, event)
        else:
            continue
        if opened:
            opened[-1][1].add(extent)


def _check_depth(depth: int, where: yaml.Event) -> None:
    if depth > MAX_DEPTH:
        raise _marked(f"nested over {MAX_DEPTH} levels deep", where)


def _check_aliased(aliased: _Extent, where: yaml.Event) -> None:
    if aliased.values > MAX_ALIASED_NODES:
        raise _marked(f"aliases expand to over {MAX_ALIASED_NODES:,} values", where)
    if aliased.characters > MAX_ALIASED_TEXT:
        raise _marked(f"aliases expand to over {MAX_ALIASED_TEXT // 2**20} MiB of text", where)
