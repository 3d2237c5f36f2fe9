"""Which shape a document has."""

import re
from dataclasses import dataclass
from typing import Any

from kubehop import yamlio
from kubehop.diff.comments import Comment, with_comments
from kubehop.diff.shapes.configs import CONFIGS
from kubehop.diff.shapes.objects import OBJECTS, api_object
from kubehop.diff.shapes.shape import Record, Shape
from kubehop.model.value import Document

EMBEDDED = {
    "ClusterConfiguration": "ClusterConfiguration",
    "kubelet": "KubeletConfiguration",
    "config.conf": "KubeProxyConfiguration",
}
"""The kind of document under each key of kubeadm's ConfigMaps."""


class Text(Shape):
    """A file in a ConfigMap. Editors and YAML styles change the space at the ends of its lines."""

    def normal(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "\n".join(line.rstrip() for line in value.rstrip().split("\n"))


@dataclass
class Embedded(Text):
    """A configuration that a ConfigMap holds as text."""

    kind: str

    def split(self, value: Any) -> Document | None:
        if not isinstance(value, str) or not re.search(rf"kind\W+{self.kind}\b", value):
            return None
        return CONFIGS[self.kind].split(self._load(value))

    def child(self, key: str) -> Shape:
        return CONFIGS[self.kind].child(key)

    def put(self, value: Any, key: str, part: Any) -> str:
        text = yamlio.dump(CONFIGS[self.kind].put(self._load(value), key, part))
        return with_comments(text, value).text

    def _load(self, text: str) -> Document:
        return yamlio.load(text, f"The {self.kind} in the ConfigMap")


_DATA = Record({key: Embedded(kind) for key, kind in EMBEDDED.items()}, Text())
SHAPES: dict[str, Shape] = {
    **OBJECTS,
    **CONFIGS,
    "ConfigMap": api_object(data=_DATA, binaryData=Record()),
}


def shape_of(*documents: Document) -> Shape:
    """Return the shape of the first document that names its kind.

    An empty document stands for none.
    """
    kind = next((str(document["kind"]) for document in documents if "kind" in document), "")
    return SHAPES.get(kind) or api_object()


def with_embedded_comments(new: Document, old: Document) -> tuple[Document, tuple[Comment, ...]]:
    """Add the comments of one ConfigMap's configurations to another's. Also returns those lost."""
    if new.get("kind") != "ConfigMap":
        return new, ()
    texts, old_texts = new.get("data") or {}, old.get("data") or {}
    rewrites = {
        key: with_comments(texts[key], old_texts[key])
        for key in EMBEDDED
        if key in texts and key in old_texts
    }
    if not rewrites:
        return new, ()
    commented = texts | {key: rewrite.text for key, rewrite in rewrites.items()}
    lost = tuple(comment for rewrite in rewrites.values() for comment in rewrite.lost)
    return new | {"data": commented}, lost
