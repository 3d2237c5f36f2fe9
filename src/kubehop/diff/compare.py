"""The differences in meaning between two documents."""

from collections.abc import Iterator
from typing import Any

from kubehop.diff.shapes.kinds import shape_of
from kubehop.diff.shapes.objects import OBJECTS, POD_SPEC
from kubehop.diff.shapes.shape import Keyed, Path, Shape
from kubehop.model.difference import Difference
from kubehop.model.value import Document

_NOUNS = {
    "annotations": "annotation",
    "containers": "container",
    "env": "env",
    "image": "image",
    "initContainers": "init container",
    "labels": "label",
    "ports": "port",
    "rules": "rule",
    "tolerations": "toleration",
    "volumeMounts": "mount",
    "volumes": "volume",
}


def compare(old: Document, new: Document) -> list[Difference]:
    """List the differences in meaning, with each value as it was spelled.

    Raises InputError for a malformed document.
    """
    changes = list(_changes(shape_of(old, new), old, new, ()))
    kind = str(old.get("kind") or new.get("kind"))
    several = kind in OBJECTS and len(_container_names(old) | _container_names(new)) > 1
    return [
        Difference(path, _label(kind, path, several), before, after)
        for path, before, after in changes
    ]


def pod_spec_path(document: Document) -> Path:
    """Return where a pod or a workload has its pod spec. Empty for other kinds."""
    kind = document.get("kind")
    if kind not in ("Pod", "Deployment", "DaemonSet"):
        return ()
    return ("spec",) if kind == "Pod" else ("spec", "template", "spec")


def pod_spec(document: Document) -> tuple[Path, Document]:
    """Return where a pod or a workload has its pod spec, and what that means.

    Empty for other kinds.
    """
    if not (path := pod_spec_path(document)):
        return (), {}
    spec = document
    for key in path:
        spec = spec.get(key) or {}
    return path, POD_SPEC.meaning(spec, path) or {}


def _changes(shape: Shape, old: Any, new: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if shape.meaning(old, path) == shape.meaning(new, path):
        return
    before, after = shape.parts(old, path), shape.parts(new, path)
    if before is None or after is None:
        yield path, old, new
        return
    # Added init containers and variables depend on their order, so lists keep theirs.
    keys = before | after if isinstance(shape, Keyed) else sorted(before | after)
    for key in keys:
        was, now = before.get(key), after.get(key)
        if repr(was) != repr(now):  # Far quicker than a meaning, and it tells 1 from true.
            yield from _changes(shape.child(key), was, now, (*path, key))


def _container_names(document: Document) -> set[str]:
    _, spec = pod_spec(document)
    return {*spec.get("containers", ()), *spec.get("initContainers", ())}


def _label(kind: str, path: Path, several_containers: bool) -> str:
    if kind == "ConfigMap" and path[0] == "data":
        return ".".join(path[2:] or path[1:])
    if kind not in OBJECTS and kind != "KubeletFlags":
        return ".".join(path)
    words = ["pod"] if path[:3] == ("spec", "template", "metadata") else []
    while len(path) > 1 and path[0] in ("spec", "template", "metadata"):
        path = path[1:]
    if len(path) > 2 and path[0] == "containers" and not several_containers:
        path = path[2:]
    while len(path) > 1 and (path[0] in _NOUNS or path[0] == "flags"):
        words += [_NOUNS.get(path[0], ""), path[1]]
        path = path[2:]
    return " ".join(filter(None, [*words, ".".join(path)]))
