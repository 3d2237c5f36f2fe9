"""The kubelet's settings that mean something when empty, such as `evictionHard: {}`.

Go leaves an empty map or list out when it writes a struct. So kubeadm loses these settings, and the
kubelet's /configz does not show them.
"""

from functools import lru_cache

from kubehop import yamlio
from kubehop.config.schema import ListOf, MapOf, schema
from kubehop.model.value import Document

EMPTY_VALUES: Document = {
    name: {} if isinstance(shape, MapOf) else []
    for name, shape in schema("KubeletConfiguration", "v1beta1").fields.items()
    if isinstance(shape, MapOf | ListOf) and shape.zero_counts
}
_PLACEHOLDER = "kubehop.io/placeholder"


def empty_fields(kubelet: Document) -> Document:
    """Return the part of a kubelet's configuration that kubeadm would lose."""
    return {name: empty for name, empty in EMPTY_VALUES.items() if kubelet.get(name) == empty}


def with_placeholders(kubelet: Document) -> Document:
    """Put an entry in each empty field, so that kubeadm renders it and patches can change it."""
    return kubelet | {
        name: {_PLACEHOLDER: ""} if isinstance(empty, dict) else [_PLACEHOLDER]
        for name, empty in empty_fields(kubelet).items()
    }


@lru_cache(maxsize=512)  # Thousands of workers share a few texts.
def without_placeholders(rendered: str) -> str:
    """Take the entries of `with_placeholders` out of the config.yaml that kubeadm wrote."""
    if _PLACEHOLDER not in rendered:
        return rendered
    kubelet = yamlio.load(rendered, "kubeadm's kubelet config")
    for name in EMPTY_VALUES:
        match kubelet.get(name):
            case dict(entries):
                kubelet[name] = {key: entries[key] for key in entries if key != _PLACEHOLDER}
            case list(items):
                kubelet[name] = [item for item in items if item != _PLACEHOLDER]
    return yamlio.dump(kubelet)


def as_loaded(configz: Document) -> Document:
    """Complete what /configz says. It shows defaults, so a field that it lacks was left empty."""
    return EMPTY_VALUES | configz
