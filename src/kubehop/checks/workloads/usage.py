"""APIs, labels and taints that a hop takes away while something still relies on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubehop.checks.hops import kubeadm_hops
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.usage import Placement, Usage
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Swap
from kubehop.model.selector import matches
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.releases.catalog import release
from kubehop.releases.removals import RemovedApi

_SHOWN = 5


def check_usage(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    if not (usage := snapshot.usage):
        return
    for version in api_hops(snapshot, hops):
        yield from _requested(usage, version)
        for api in release(version).removed.apis:
            yield from _written(usage, api, version)
    for version in kubeadm_hops(hops):
        removed = release(version).removed
        for label, successor in removed.labels.items():
            yield from _label(snapshot, usage, label, successor, version)
        for taint, successor in removed.taints.items():
            yield from _taint(snapshot, usage, taint, successor, version)
    for what, reason in usage.unread.items():
        message = (
            "These were not searched for APIs, labels and taints that the upgrade removes: "
            f"{reason}"
        )
        yield checks.USAGE_UNREAD.warning(what, message, "Fix that, or check them by hand.")


def api_hops(snapshot: Snapshot, hops: Sequence[Hop]) -> list[Version]:
    """List the hops that take an API server to a new minor."""
    path = layout.path_of(layout.APISERVER)
    running = {n.name: n.apiserver and n.apiserver.version for n in snapshot.control_planes}
    return [
        hop.version
        for hop in hops
        if any(
            (running.get(step.node) or Version(0, 0)).series < hop.version.series
            for step in hop.all_steps
            if isinstance(step, Swap) and any(write.path == path for write in step.writes)
        )
    ]


def _requested(usage: Usage, version: Version) -> Iterator[Finding]:
    servers = defaultdict(list)
    for each in usage.requested:
        if each.removed == version.series:
            servers[f"{each.resource} in {each.api_version}"].append(each.node)
    for subject, nodes in servers.items():
        yield checks.REMOVED_API_REQUESTED.warning(
            subject,
            f"{version.series} no longer serves this API, and the API server on "
            f"{listed(nodes, _SHOWN)} has been asked for it, perhaps only by Kubernetes' own "
            "controllers. The metric resets on restart, so it misses clients that rarely call.",
            "Find the client by k8s.io/removed-release in the audit log, and update it.",
            hop=version,
        )


def _written(usage: Usage, api: RemovedApi, version: Version) -> Iterator[Finding]:
    names = defaultdict(list)
    for each in usage.written:
        if (each.api_version, each.kind) == (api.api_version, api.kind):
            names[each.source, each.owner].append(each.name)
    gone = f"{api.api_version}, which {version.series} no longer serves"
    way = f"with {api.successor}" if api.successor else f"without any {api.kind}"
    for (source, owner), objects in names.items():
        if source == "helm":
            message = (
                f"This Helm release holds {api.kind} {listed(objects, _SHOWN)} as {gone}. Helm "
                "could then not upgrade it, even to a corrected chart."
            )
            fix = f"First upgrade the release to a chart {way}."
            yield checks.REMOVED_API_IN_RELEASE.blocker(owner, message, fix, hop=version)
        else:
            message = (
                f"This object was last applied as {gone}. Applying that file again would fail."
            )
            fix = f"Rewrite the file {way}."
            yield checks.REMOVED_API_APPLIED.warning(owner, message, fix, hop=version)


def _label(
    snapshot: Snapshot, usage: Usage, label: str, successor: str, version: Version
) -> Iterator[Finding]:
    before = [node.labels for node in snapshot.nodes if label in node.labels]
    if not before:
        return
    after = [{key: value for key, value in labels.items() if key != label} for labels in before]
    others = [node.labels for node in snapshot.nodes if label not in node.labels]

    def finding(subject: str, outcome: str, certain: bool) -> Finding:
        message = (
            f"This object selects on {label}, which kubeadm {version} takes off the nodes. "
            f"{outcome}"
        )
        fix = f"Select on {successor} instead."
        return checks.REMOVED_LABEL.finding(
            subject, message, fix, blocks=certain, hop=version, waivable=certain
        )

    for each in usage.placements:
        now, then = ([_fits(each, labels) for labels in side] for side in (before, after))
        if now == then:
            continue
        if any(then) or any(_fits(each, labels) for labels in others):
            yield finding(each.workload, "That changes where its pods may run.", certain=False)
        else:
            yield finding(each.workload, "No node would be left for its pods.", certain=True)
    for selecting in usage.selecting:
        if selecting.label == label:
            outcome = "Network traffic can change as soon as the label is gone."
            yield finding(selecting.subject, outcome, certain=not selecting.with_successor)


def _taint(
    snapshot: Snapshot, usage: Usage, taint: str, successor: str, version: Version
) -> Iterator[Finding]:
    tainted = usage.tainted.get(taint, ())
    for each in usage.placements:
        if taint not in each.tolerated or {"", successor} & set(each.tolerated):
            continue
        hosts = [node.name for node in snapshot.nodes if _fits(each, node.labels)]
        if lost := [name for name in hosts if name in tainted]:
            nowhere = lost == hosts
            yield checks.REPLACED_TAINT.finding(
                each.workload,
                f"This workload tolerates {taint} but not {successor}, which kubeadm {version} "
                "adds. New pods could not start on "
                f"{'any node' if nowhere else listed(lost, _SHOWN)}.",
                f"Tolerate {successor}:NoSchedule too.",
                blocks=nowhere,
                hop=version,
                waivable=nowhere,
            )


def _fits(placement: Placement, labels: dict[str, str]) -> bool:
    return any(matches(term, labels) for term in placement.terms)
