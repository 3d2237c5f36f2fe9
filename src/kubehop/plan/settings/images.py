"""The images that a change of settings needs."""

from collections.abc import Sequence

from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import STATIC_PODS
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Staging
from kubehop.plan.nodes.staging import images_for_any_node, images_of, stages_for


def image_stages(snapshot: Snapshot, hops: Sequence[Hop]) -> tuple[Staging, ...]:
    """Plan to pull, on each node that was read, the images that it does not run yet."""
    stages = []
    for hop in hops:
        own = {stage.node: stage.images for stage in stages_for(snapshot, hop)}
        addons = images_for_any_node(snapshot, hop)
        for node in (node for node in snapshot.nodes if node.machine):
            manifests = filter(None, map(node.document, STATIC_PODS))
            running = {image for manifest in manifests for image in images_of(manifest)}
            if images := addons.union(own.get(node.name, ())) - running:
                stages.append(Staging(node.name, hop.version, (), tuple(sorted(images))))
    return tuple(stages)
