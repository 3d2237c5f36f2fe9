"""Patches that make kubeadm write a wanted file."""

from collections.abc import Iterator

from kubehop.model.value import Document


def exact_patch(stock: Document, wanted: Document) -> list[Document]:
    """Return a JSON patch that turns this one render into `wanted`.

    It is wrong for any other render.
    """
    return list(_operations(stock, wanted, ""))


def _operations(stock: Document, wanted: Document, parent: str) -> Iterator[Document]:
    for key in sorted(stock | wanted):
        old, new = stock.get(key), wanted.get(key)
        path = f"{parent}/{key.replace('~', '~0').replace('/', '~1')}"
        if old == new:
            continue
        if new is None:
            yield {"op": "remove", "path": path}
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from _operations(old, new, path)
        else:
            # `add` also replaces, and does not mind a field that kubeadm holds as null.
            yield {"op": "add", "path": path, "value": new}
