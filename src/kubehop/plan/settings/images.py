"""The images that a change of settings needs, and whether the nodes can get them."""

from collections.abc import Sequence

from kubehop.checks.hosts.environment import check_hosts
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Staging
from kubehop.plan.nodes.staging import images_for_any_node, images_of, stages_for

_CHECKS = (checks.IMAGE_PULL, checks.DISK_SPACE, checks.HOST_UNCHECKED)


def image_stages(snapshot: Snapshot, hops: Sequence[Hop]) -> tuple[Staging, ...]:
    """For each node that was read, the images that it does not run yet. No binary changes."""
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


def check_images(snapshot: Snapshot, hops: Sequence[Hop]) -> list[Finding]:
    """Those of an upgrade's checks of hosts that are about pulling."""
    findings = check_hosts(snapshot, hops) if snapshot.surroundings else ()
    return [finding for finding in findings if finding.is_from(*_CHECKS)]
