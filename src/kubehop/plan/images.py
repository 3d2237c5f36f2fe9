"""The images that a route makes each node run."""

from collections.abc import Sequence

from kubehop.diff.pods import spec_of
from kubehop.model.plan import Hop
from kubehop.model.snapshot import Snapshot
from kubehop.model.steps import Update
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.plan.staging import stages_for


def needed_images(snapshot: Snapshot, hops: Sequence[Hop]) -> dict[str, dict[str, Version]]:
    """By node and image, the first hop that needs it. Addons reach held workers too."""
    needed: dict[str, dict[str, Version]] = {node.name: {} for node in snapshot.nodes}
    linux = [n.name for n in snapshot.nodes if n.labels.get("kubernetes.io/os") != "windows"]
    for hop in reversed(hops):
        for stage in stages_for(snapshot, hop):
            needed[stage.node] |= dict.fromkeys(stage.images, hop.version)
        for step in hop.all_steps:
            if isinstance(step, Update):
                new = sorted(_images(step.after) - _images(step.before))
                for name in linux:
                    needed[name] |= dict.fromkeys(new, hop.version)
    return needed


def _images(workload: Document) -> set[str]:
    return {each["image"] for each in spec_of(workload).get("containers") or () if "image" in each}
