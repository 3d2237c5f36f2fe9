"""Hand edits, disagreements between control-plane nodes, and files that never were loaded."""

from collections.abc import Iterator, Mapping

from kubehop.checks.files import not_loaded, stray_manifests
from kubehop.diff.merge import holds
from kubehop.diff.redact import redact_difference
from kubehop.model import layout
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.snapshot import Snapshot
from kubehop.model.status import Disagreement, Drift, Unloaded
from kubehop.model.value import Document
from kubehop.plan.edits import Key, Tracked, list_edits, list_patched, track
from kubehop.plan.ownership import addons_of


def drift_of(snapshot: Snapshot, loaded: Mapping[str, Document]) -> Drift:
    """`loaded` has the configuration that some nodes' kubelets say they run with."""
    tracked = track(snapshot, addons_of(snapshot))
    return Drift(
        tuple(list_edits(snapshot, tracked)),
        tuple(_disagreements(snapshot, tracked)),
        tuple(_unloaded(snapshot, tracked, loaded)),
        {node.name: node.unreadable for node in snapshot.nodes if node.unreadable},
        tuple(list_patched(snapshot, tracked)),
    )


def _disagreements(snapshot: Snapshot, tracked: Mapping[Key, Tracked]) -> Iterator[Disagreement]:
    """By their edits, since each node's own name and address differ by right."""
    for target in (*STATIC_PODS, KUBELET):
        edits = {
            node.name: {edit.path: redact_difference(edit) for edit in (*each.patched, *each.edits)}
            for node in snapshot.control_planes
            if (each := tracked.get((node.name, target)))
        }
        for path, sample in {p: e for own in edits.values() for p, e in own.items()}.items():
            values = {n: own[path].new if path in own else sample.old for n, own in edits.items()}
            if any(value != sample.new for value in values.values()):
                yield Disagreement(target, sample.label, values)


def _unloaded(
    snapshot: Snapshot, tracked: Mapping[Key, Tracked], loaded: Mapping[str, Document]
) -> Iterator[Unloaded]:
    for node in snapshot.nodes:
        for path, reason in not_loaded(node).items():
            if path == layout.KUBELET_CONFIG and node.name in loaded:
                edits = tracked[node.name, KUBELET].edits
                if missing := [e.label for e in edits if not holds(loaded[node.name], e)]:
                    reason = f"the kubelet runs with another {', '.join(missing)}"
            yield Unloaded(node.name, path, reason)
        for stray in stray_manifests(node, node.machine) if node.machine else ():
            reason = "it defines one of kubeadm's pods a second time"
            yield Unloaded(node.name, stray.subject.partition(":")[2], reason)
