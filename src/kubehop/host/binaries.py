"""The versions of a node's programs that a step was planned against, for its job to check."""

from kubehop.facts.versions import running
from kubehop.host.job import Inputs, one_per_line
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.steps import Kubeadm, Swap


def planned_binaries(node: Node, step: Swap | Kubeadm) -> Inputs:
    """Return the input `binaries` of journal.sh. `node` is as the plan saw it."""
    installed = node.machine.binaries if node.machine else {}
    replaced = {each.source.rpartition("/")[2]: each for each in step.installs}
    lines = [f"{step.version} {name} {each.source}" for name, each in replaced.items()]
    for name in replaced.keys() & installed.keys() - {"kubelet"}:
        if version := installed[name].version:
            lines.append(f"{version} {name} {installed[name].path}")
    if isinstance(step, Swap) and step.kubelet and (kubelet := installed.get("kubelet")):
        lines.append(f"{running(node).kubelet} running-kubelet {kubelet.path}")
        if "kubelet" not in replaced and not step.packages:  # A restart runs what is on disk.
            lines.append(f"{step.kubelet} kubelet {kubelet.path}")
    return {"binaries": one_per_line(lines)}
