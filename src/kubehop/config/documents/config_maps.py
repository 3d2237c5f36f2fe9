"""kubeadm's ConfigMaps in a user's file: which one it is, and what it holds beside the settings."""

from collections.abc import Iterator, Mapping
from typing import Any

from kubehop.config.documents.mistakes import quoted
from kubehop.config.documents.written import Written
from kubehop.model import layout
from kubehop.model.value import Document

NAMES = {
    "ClusterConfiguration": "kubeadm-config",
    "kubelet": "kubelet-config",
    "config.conf": "kube-proxy",
    "Corefile": "coredns",
}
"""By the entry that holds the settings, the name of its ConfigMap."""
BOOKKEEPING = (
    "kubeadm.kubernetes.io/component-config.hash",
    "kubectl.kubernetes.io/last-applied-configuration",
    layout.CONFIG_STAMP,
)
"""Annotations that programs keep up to date."""
_SECTIONS = (("data",), ("binaryData",), ("metadata", "labels"), ("metadata", "annotations"))


def settings_entry(config_map: Document) -> str | None:
    """Return the key of the entry with the settings.

    Among several, the ConfigMap's name decides.
    """
    data = _mapping(config_map, "data")
    keys = [key for key in NAMES if isinstance(data.get(key), str)]
    named = [key for key in keys if _is_named_for(config_map, key)]
    return next(iter(named or keys), None)


def misplaced(config_map: Written, key: str) -> str | None:
    """Say why this is not the ConfigMap from which the cluster reads that entry. None if it is."""
    metadata = _mapping(config_map.value, "metadata")
    namespace = metadata.get("namespace") or "kube-system"
    if namespace == "kube-system" and _is_named_for(config_map.value, key):
        return None
    name = f"{namespace}/{metadata.get('name') or NAMES[key]}"
    return config_map.at("metadata").says(
        f"the ConfigMap {quoted(name)} is not kube-system/{NAMES[key]}, the only one whose {key} "
        "kubehop manages. Correct its name, or apply it with kubectl."
    )


def unapplied_entries(config_map: Written, objects: Mapping[str, Document]) -> Iterator[str]:
    """Yield an error for each other entry that differs from the cluster's ConfigMap."""
    key = settings_entry(config_map.value) or ""
    live = objects.get(f"configmap/{NAMES[key]}", {})
    paths = [
        (*section, name)
        for section in _SECTIONS
        for name, value in _mapping(config_map.value, *section).items()
        if value != _mapping(live, *section).get(name)
        and name not in BOOKKEEPING
        and (*section, name) != ("data", key)
    ]
    if config_map.value.get("immutable") and not live.get("immutable"):
        paths.append(("immutable",))
    for path in paths:
        yield config_map.at(*path).says(
            f"{quoted('.'.join(path))} differs from the cluster's ConfigMap {NAMES[key]}, of which "
            f"kubehop changes only {key}. Remove it from the file, or first set it with "
            f"`kubectl -n kube-system edit configmap {NAMES[key]}`."
        )


def _is_named_for(config_map: Document, key: str) -> bool:
    name = _mapping(config_map, "metadata").get("name")
    return name in (None, NAMES[key]) or (key, name) == ("kubelet", "kubelet-config-1.23")


def _mapping(value: Any, *path: str) -> Document:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
