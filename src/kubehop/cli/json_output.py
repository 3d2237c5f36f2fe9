"""What each command prints with `-o json`, and the page that says so."""

import types
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any, Literal, Union, get_args, get_origin

from msgspec.structs import fields

from kubehop.model.difference import Difference
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Diff, Edit, Plan
from kubehop.model.planning.route import Route
from kubehop.model.records import BackupIndex
from kubehop.model.rehearsal import Rehearsal
from kubehop.model.status import (
    Adopted,
    CertificateStatus,
    ContextStatus,
    Drift,
    PoolStatus,
    Status,
)
from kubehop.model.value import Value
from kubehop.model.version import Version
from kubehop.queries.fetch import Fetched

OutputType = Any
"""A type, a mapping of keys to shapes, or a list of one shape."""

_CHANGE = {"diffs": [Diff], "findings": [Finding]}
_REVISION: OutputType = {"number": int, "at": datetime, "by": str, "title": str, "selector": str}
_REVISION |= {"changes": [Difference]}
SHAPES: dict[str, OutputType] = {
    "status": Status,
    "status --all-contexts": {"contexts": [ContextStatus]},
    "upgrade route": Route,
    "upgrade plan": Plan,
    "upgrade diff": {
        "hops": [{"version": Version, "diffs": [Diff]}],
        "edits": [Edit],
        "findings": [Finding],
    },
    "upgrade apply": Plan,
    "upgrade phases": [{"name": str, "help": str}],
    "upgrade skips": {"skips": [str]},
    "snapshot": {"snapshot": str},
    "fetch": Fetched,
    "drift": Drift,
    "drift --adopt": {"adopted": [Adopted]},
    "diff": {"documents": [{"kind": str, "differences": [Difference]}]},
    "config get": Any,
    **{f"config {verb}": _CHANGE for verb in ("set", "unset", "edit", "diff", "apply", "rollback")},
    "config confirm": {"confirmed": [str]},
    "config history": {"revisions": [_REVISION], "unfinished": [_REVISION]},
    "config validate": {"kinds": [str]},
    "certs status": {"certificates": [CertificateStatus], "findings": [Finding]},
    "certs renew": Plan,
    **{f"rotate {what}": Plan for what in ("encryption-key", "service-account-key", "ca")},
    "etcd defrag": Plan,
    "etcd recover": Plan,
    "nodes roll": Plan,
    "nodes runtime": Plan,
    "nodes remove": Plan,
    "nodes join": Plan,
    "backup create": {"folder": str, "missing": dict[str, str]},
    "backup verify": BackupIndex,
    "backup restore": {"revision": int, "oldData": dict[str, str], "leftToDo": [str]},
    "backup prune": {"removed": [str], "nodes": dict[str, list[str]]},
    "pools": {"pools": [PoolStatus]},
    "reconcile": {
        "skips": list[str] | None,
        "before": [Diff],
        "upgrade": Plan | None,
        "after": [str],
    },
    "unlock": {"holder": str | None},
    "lab up": {"kubeconfig": str, "sshConfig": str, "binaries": str},
    "lab down": {},
    "rehearse": Rehearsal,
}
NO_JSON = {
    "config migrate": "a YAML file, with or without `-o`",
    "operator crd": "YAML",
    "operator run": "its progress",
    "completion": "a shell script",
    "lab run": "what its program prints",
    "demo": "text for a person",
}
_SCALARS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
    Version: "version",
    datetime: "time",
    date: "date",
    Any: "any",
    object: "any",
}
_OPENING = """\
# JSON output

With `-o json`, standard output holds one JSON value and nothing else. Progress, questions and
errors go to standard error as text, and exit codes are unchanged. A command that fails before it
has a result prints no JSON. Later releases may add keys.

Secrets are redacted, except by `config get`, which prints the stored settings or one of them.

Below, `[X]` is a list and `{string: X}` a mapping. A `version` is a string such as `1.32.3`, or
`1.33` where the patch is not known yet. A `time` and a `date` are RFC 3339 strings.

## Commands

| Command | Prints |
| --- | --- |"""


def json_page() -> str:
    met: list[type[Value]] = []
    lines = [_OPENING, *(f"| `{name}` | {_cell(shape, met)} |" for name, shape in SHAPES.items())]
    lines += [f"| `{name}` | no JSON: {what} |" for name, what in NO_JSON.items()]
    lines.append("\n## Objects")
    for kind in met:  # It grows as objects name others.
        lines += [f"\n### {kind.__name__}\n", "| Key | Value |", "| --- | --- |"]
        lines += [f"| `{key}` | {_cell(shape, met)} |" for key, shape in keys_of(kind)]
    return "\n".join(lines) + "\n"


def keys_of(kind: type[Value]) -> Iterator[tuple[str, OutputType]]:
    config = kind.__struct_config__
    if config.tag_field:
        yield config.tag_field, Literal[config.tag]
    yield from ((each.encode_name, each.type) for each in fields(kind))


def _cell(shape: OutputType, met: list[type[Value]]) -> str:
    return f"`{_spelled(shape, met)}`"


def _spelled(shape: OutputType, met: list[type[Value]]) -> str:
    origin: object = get_origin(shape)
    inner = get_args(shape)
    if isinstance(shape, dict):
        return "{" + ", ".join(f'"{k}": {_spelled(v, met)}' for k, v in shape.items()) + "}"
    if isinstance(shape, list) or origin in (list, tuple):
        return f"[{_spelled((inner or shape)[0], met)}]"
    if origin is dict:
        return f"{{string: {_spelled(inner[1], met)}}}"
    if origin is Literal:
        return " or ".join(f'"{each}"' for each in inner)
    if origin in (Union, types.UnionType):
        return " or ".join(_spelled(each, met) for each in inner)
    if shape in _SCALARS:
        return _SCALARS[shape]
    if shape not in met:
        met.append(shape)
    return str(shape.__name__)
