"""Static pods that run a program of the node, so that they need no image of their own."""

from kubehop.lab.access import Access
from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.files import render
from kubehop.model import layout


def place(lab: Access, node: str, name: str, command: list[str]) -> None:
    """Write the manifest of a pod that sees the node's network, /usr and /etc/NAME."""
    values = {"name": name, "image": BUSYBOX_IMAGE, "command": command}
    lab.put(node, f"{layout.MANIFESTS}/{name}.yaml", render("static-pod.yaml", **values))
