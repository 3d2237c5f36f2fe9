"""What the components run with at one key of the settings, as the API tells it."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.config.convert import SECTION_OF, SECTIONS
from kubehop.config.settings import Settings, lookup
from kubehop.config.units import normal_duration
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.plan.settings.history import settings_of
from kubehop.plan.settings.places import settings_in

_LISTS = ("extraArgs", "extraEnvs", "extraVolumes")
_PARTS = {
    f"{SECTIONS[section]}.{field}.": part
    for part, section in SECTION_OF.items()
    for field in _LISTS
}


def is_on_nodes(key: str) -> bool:
    """Whether each node has its own value: of a kubelet field, a flag, a variable or a volume."""
    return key.startswith(("kubelet.", *_PARTS))


async def running_values(
    api: Api, snapshot: Snapshot, key: str
) -> tuple[dict[str, object], list[str]]:
    """Return the value by node, and the nodes that did not tell."""
    stored, values = settings_of(snapshot), dict[str, object]()
    part = next((part for prefix, part in _PARTS.items() if key.startswith(prefix)), None)

    async def ask(node: Node) -> None:
        with suppress(RefusedError):
            if part:
                pod = await api.get(layout.api_path(f"pod/{part}-{node.name}"))
                values[node.name] = settings_in(part, pod).get(key)
            elif node.ready:
                answer = await api.get(f"/api/v1/nodes/{node.name}/proxy/configz")
                config = answer.get("kubeletconfig", {})
                values[node.name] = lookup(replace(stored, kubelet=config), key)

    nodes = snapshot.control_planes if part else snapshot.nodes
    await concurrently(map(ask, nodes))
    return dict(sorted(values.items())), [node.name for node in nodes if node.name not in values]


def differing(stored: Settings, key: str, running: Mapping[str, object]) -> dict[str, object]:
    """Return the nodes whose value is not the stored one.

    The kubelet leaves out what is zero or off.
    """
    wanted = lookup(stored, key)
    return {
        node: value
        for node, value in running.items()
        if normal_duration(value) != normal_duration(wanted) and (value is not None or wanted)
    }
