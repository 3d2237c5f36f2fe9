"""Check the versions after each step of a hop against the version skew policy."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.model import layout
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.route import Versions
from kubehop.model.planning.steps import Replace, Step, Swap, Update, unfold
from kubehop.skew.policy import breaches

_FIELDS = {
    layout.path_of(layout.APISERVER): "apiserver",
    layout.path_of(layout.CONTROLLER_MANAGER): "controller_manager",
    layout.path_of(layout.SCHEDULER): "scheduler",
}


def check_skew(start: Versions, hop: Hop) -> Iterator[Finding]:
    versions, known = start, _out_of_step(start)
    for step in hop.steps:
        before, versions = versions, after(versions, step)
        if versions != before and (sentences := _violations_beyond(known, versions)):
            fix = "Skip fewer phases, or name those that should run with --only-phases."
            for sentence in sentences[:3]:
                yield checks.SKEW.blocker(
                    "versions", f"During the upgrade: {sentence}", fix, hop=hop.version
                )
            return


def after(versions: Versions, step: Step) -> Versions:
    """Return the versions once that step is done."""
    nodes = {node.name: node for node in versions.nodes}
    proxy = versions.kube_proxy
    for each in unfold([step]):
        if isinstance(each, Swap):
            moved = {_FIELDS[w.path]: each.version for w in each.writes if w.path in _FIELDS}
            moved |= {"kubelet": each.kubelet} if each.kubelet else {}
            nodes[each.node] = replace(nodes[each.node], **moved)
        elif isinstance(each, Replace):
            nodes |= {name: replace(nodes[name], kubelet=each.version) for name in each.nodes}
        elif isinstance(each, Update) and each.key == layout.PROXY:
            proxy = image_version(each.after, "kube-proxy")
    return Versions(tuple(nodes.values()), proxy, versions.stored)


def new_violations(start: Versions, versions: Versions) -> list[str]:
    """List the breaches by components that were within the policy at the start.

    An old breach must not stop the upgrade that would fix it.
    """
    return _violations_beyond(_out_of_step(start), versions)


def _out_of_step(versions: Versions) -> set[str]:
    return {breach.component for breach in breaches(versions)}


def _violations_beyond(known: set[str], versions: Versions) -> list[str]:
    return [breach.sentence for breach in breaches(versions) if breach.component not in known]
