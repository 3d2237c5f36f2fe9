"""Edit the kubeconfigs on a node, and those that ConfigMaps hold."""

import posixpath
from collections.abc import Callable
from copy import deepcopy

from kubehop import yamlio
from kubehop.diff.comments import with_comments
from kubehop.errors import InputError
from kubehop.kube.client import Api
from kubehop.model.value import Document

Edit = Callable[[Document], None]
"""Changes one `cluster` or one `user` in place."""


def is_kubeconfig(path: str) -> bool:
    return posixpath.dirname(path) == "/etc/kubernetes" and path.endswith(".conf")


def edited(text: str, cluster: Edit = lambda _: None, user: Edit = lambda _: None) -> str:
    """Return the same text unless an edit changes something. So it does for any other file."""
    try:
        config = yamlio.load(text, "a kubeconfig")
        before = deepcopy(config)
        for kind, edit in (("cluster", cluster), ("user", user)):
            for entry in config.get(f"{kind}s") or ():
                edit(entry.get(kind) or {})
    except (InputError, LookupError, TypeError, AttributeError, ValueError):
        return text
    return text if config == before else with_comments(yamlio.dump(config), text).text


async def edit_entries(api: Api, path: str, edit: Callable[[str], str], *names: str) -> None:
    """Edit these entries of a ConfigMap, where they exist."""
    data = (await api.find(path) or {}).get("data") or {}
    texts = {name: edit(data[name]) for name in names if name in data}
    if changed := {name: text for name, text in texts.items() if text != data[name]}:
        await api.patch(path, {"data": changed})
