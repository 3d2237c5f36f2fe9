"""The images that a route makes each node run."""

from collections.abc import Sequence

from kubehop.facts.pools import is_windows
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version
from kubehop.plan.nodes.staging import images_for_any_node, stages_for


def needed_images(snapshot: Snapshot, hops: Sequence[Hop]) -> dict[str, dict[str, Version]]:
    """Return, by node and image, the first hop that needs it. Held workers need some too."""
    needed: dict[str, dict[str, Version]] = {node.name: {} for node in snapshot.nodes}
    linux = [n.name for n in snapshot.nodes if not is_windows(n)]
    for hop in reversed(hops):
        for stage in stages_for(snapshot, hop):
            needed[stage.node] |= dict.fromkeys(stage.images, hop.version)
        anywhere = dict.fromkeys(sorted(images_for_any_node(snapshot, hop)), hop.version)
        for name in linux:
            needed[name] |= anywhere
    return needed
