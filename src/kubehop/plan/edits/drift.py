"""Hand edits, disagreements between control-plane nodes, and files that never were loaded."""

from collections.abc import Iterator, Mapping, Sequence

from kubehop.checks.files import is_later, not_loaded, stray_manifests
from kubehop.checks.settings.overrides import list_overridden
from kubehop.diff.merge import holds
from kubehop.diff.named_files import is_reloaded
from kubehop.diff.redact import redact_difference
from kubehop.facts.ownership import addons_of
from kubehop.model.cluster.machine import NamedFile
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.status import Disagreement, Drift, Unloaded
from kubehop.model.text import listed
from kubehop.model.value import Document
from kubehop.plan.edits.find import Key, Tracked, list_edits, list_patched, track
from kubehop.plan.settings.unfinished import check_unfinished


def drift_of(
    snapshot: Snapshot,
    loaded: Mapping[str, Document],
    named: Mapping[str, Sequence[NamedFile]] = {},
) -> Drift:
    """Compare each node and addon with what kubeadm would write, and with what runs.

    By node, `loaded` has some kubelets' /configz, and `named` the files that flags name.
    """
    tracked = track(snapshot, addons_of(snapshot))
    return Drift(
        tuple(list_edits(snapshot, tracked)),
        (*_disagreements(snapshot, tracked), *_unequal_files(named)),
        (*_unloaded(snapshot, tracked, loaded), *_unloaded_files(snapshot, named)),
        {node.name: node.unreadable for node in snapshot.nodes if node.unreadable},
        tuple(list_patched(snapshot, tracked)),
        tuple(each for node in snapshot.nodes for each in list_overridden(node)),
        tuple(check_unfinished(snapshot, blocking=False)),
    )


def _disagreements(snapshot: Snapshot, tracked: Mapping[Key, Tracked]) -> Iterator[Disagreement]:
    """Yield the settings on which control-plane nodes differ.

    Only edits and patches are compared, since each node has its own name and address.
    """
    for target in (*STATIC_PODS, KUBELET):
        edits = {
            node.name: {edit.path: redact_difference(edit) for edit in (*each.patched, *each.edits)}
            for node in snapshot.control_planes
            if (each := tracked.get((node.name, target)))
        }
        samples = {path: edit for own in edits.values() for path, edit in own.items()}
        for path, sample in samples.items():
            values = {n: own[path].new if path in own else sample.old for n, own in edits.items()}
            if any(value != sample.new for value in values.values()):
                yield Disagreement(target, sample.label, values)


def _unequal_files(named: Mapping[str, Sequence[NamedFile]]) -> Iterator[Disagreement]:
    """Yield the files whose content differs between nodes.

    Contents are numbered, since a digest would let a guess at a short secret be checked.
    """
    digests: dict[tuple[str, str], dict[str, str]] = {}
    for node, files in named.items():
        for file in files:
            digests.setdefault((file.part, file.flag), {})[node] = file.digest
    for (part, flag), by_node in digests.items():
        if len(contents := list(dict.fromkeys(by_node.values()))) > 1:
            values: dict[str, object] = {
                node: None if digest == "absent" else contents.index(digest) + 1
                for node, digest in by_node.items()
            }
            yield Disagreement(part, f"the file of {flag}", values, file=True)


def _unloaded_files(
    snapshot: Snapshot, named: Mapping[str, Sequence[NamedFile]]
) -> Iterator[Unloaded]:
    for node in snapshot.control_planes:
        for file in named.get(node.name, ()):
            process = node.machine.processes.get(file.part) if node.machine else None
            reloaded = is_reloaded(node.document(file.part) or {}, file.part, file.flag)
            if process and not reloaded and is_later(file.modified, process):
                yield Unloaded(node.name, file.path, f"it was saved after {file.part} started")


def _unloaded(
    snapshot: Snapshot, tracked: Mapping[Key, Tracked], loaded: Mapping[str, Document]
) -> Iterator[Unloaded]:
    for node in snapshot.nodes:
        for path, reason in not_loaded(node).items():
            if path == node.kubelet_config_path and node.name in loaded:
                edits = tracked[node.name, KUBELET].edits
                if missing := [e.label for e in edits if not holds(loaded[node.name], e)]:
                    reason = f"the kubelet runs with another {listed(missing)}"
            yield Unloaded(node.name, path, reason)
        for stray in stray_manifests(node, node.machine) if node.machine else ():
            reason = "it defines one of kubeadm's pods a second time"
            yield Unloaded(node.name, stray.subject.partition(":")[2], reason)
