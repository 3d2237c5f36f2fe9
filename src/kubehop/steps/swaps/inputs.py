"""A swap, as the files that host/shell/swap.sh reads."""

from kubehop.config.units import seconds
from kubehop.diff.pods import flags
from kubehop.facts.endpoints import etcd_access, health_probe, kubelet_probes, manifests_of
from kubehop.facts.versions import running
from kubehop.host.job import Inputs, file_inputs, one_per_line
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER
from kubehop.model.planning.steps import Swap, Write
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.plan.edits.find import read_render
from kubehop.plan.nodes.kubelet_unit import kubelet_root


def swap_inputs(node: Node, step: Swap) -> Inputs:
    old = manifests_of(node)
    texts = {write.path: write.text for write in step.writes}
    new = {
        part: read_render(part, text) if (text := texts.get(layout.path_of(part))) else manifest
        for part, manifest in old.items()
    }
    # A pod that restarts with the manifest it has still needs an entry.
    unchanged = [
        Write(path, None, "", node.machine.files[path].digest)
        for part in step.restart
        if node.machine and (path := layout.path_of(part)) not in texts
    ]
    delay = flags(old.get(APISERVER, {}), APISERVER).get("--shutdown-delay-duration")
    inputs = file_inputs([*step.writes, *unchanged], step.installs, step.sends)
    inputs |= {"restart": " ".join(step.restart), "linger": str(round(seconds(delay)))}
    for goal, manifests in (("old", old), ("new", new)):
        for part in step.restart:
            inputs[f"probes/{goal}-{part}"] = one_per_line(health_probe(part, manifests))
    if step.kubelet:
        inputs["kubelet"] = ""
        inputs |= {
            f"probes/{name}": one_per_line(words) for name, words in kubelet_probes(node).items()
        }
        inputs |= {"old-version": str(running(node).kubelet), "new-version": str(step.kubelet)}
    if root := kubelet_root(node):
        inputs["kubelet-root"] = root
    if step.keep_etcd:
        [access] = etcd_access(new).values()
        inputs |= {
            "keep-etcd": "",
            "probes/etcd-version": one_per_line([*access, "get", "--raw", "/version"]),
        }
    if step.readers:
        inputs["readers"] = one_per_line(step.readers)
    if step.trial:
        inputs["trial"] = str(step.trial)
    return inputs


async def kubectl_inputs(access: Access, node: Node, version: Version) -> Inputs:
    """Name the kubectl that a job probes with: the node's own, or else one of that version."""
    if installed := node.machine.binaries.get("kubectl") if node.machine else None:
        kubectl = installed.path
    else:
        kubectl = await access.cache.find(access.host(node), node, version, "kubectl")
    return {"kubectl-folder": kubectl.rpartition("/")[0]}
