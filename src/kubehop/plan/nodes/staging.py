"""What each node must hold before a hop starts."""

from collections import defaultdict

from kubehop.diff.pods import spec_of
from kubehop.model import layout
from kubehop.model.cluster.packages import Packages
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm, Kubeadm, Staging, Swap, Update
from kubehop.model.value import Document
from kubehop.plan.edits.find import read_render


def stages_for(snapshot: Snapshot, hop: Hop) -> list[Staging]:
    binaries: dict[str, set[str]] = defaultdict(set)
    images: dict[str, set[str]] = defaultdict(set)
    everywhere = images_for_any_node(snapshot, hop)
    packages: dict[str, list[Packages]] = defaultdict(list)
    for step in hop.all_steps:
        if isinstance(step, Swap | Kubeadm) and step.packages:
            packages[step.node].append(step.packages)
        match step:
            case Swap():
                binaries[step.node] |= {each.source.rpartition("/")[2] for each in step.installs}
                if step.renew or step.reissue:
                    binaries[step.node].add("kubeadm")
                for write in step.writes:
                    if write.text and write.path.startswith(layout.MANIFESTS):
                        images[step.node] |= images_of(read_render(layout.ETCD, write.text))
            case Kubeadm():
                binaries[step.node].add("kubeadm")
    stages = []
    for node in snapshot.nodes:
        if node.machine and (node.name in binaries or (everywhere and node.control_plane)):
            wanted = images[node.name] | everywhere
            if "kubectl" not in node.machine.binaries:
                binaries[node.name].add("kubectl")  # The node's scripts probe with it.
            if wanted or packages[node.name]:
                binaries[node.name].add("kubeadm")
            names = tuple(sorted(binaries[node.name]))
            archives = tuple(packages[node.name])
            stages.append(Staging(node.name, hop.version, names, tuple(sorted(wanted)), archives))
    return [stage for stage in stages if stage.binaries]


def images_for_any_node(snapshot: Snapshot, hop: Hop) -> set[str]:
    images: set[str] = set()
    for step in hop.steps:
        if isinstance(step, Confirm):  # kubeadm's health check runs a pause pod, for up to 15 s.
            images |= {
                image for image in snapshot.renders[hop.version].images if "/pause:" in image
            }
        elif isinstance(step, Update):
            images |= images_of(step.after) - images_of(step.before)
    return images


def images_of(document: Document) -> set[str]:
    spec = spec_of(document)
    containers = [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]
    return {
        each["image"]
        for each in containers
        if each.get("image") and each.get("imagePullPolicy") != "Never"
    }
