"""Tell a stored setting that has not reached a node from a hand edit."""

from collections import Counter
from collections.abc import Mapping

from kubehop.config.convert import SECTION_OF, SECTIONS, extra_args
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.diff.shapes.container import flag_values
from kubehop.model.cluster.snapshot import Render, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.value import Document
from kubehop.plan.edits.find import Key, Tracked, read_render, rendered
from kubehop.plan.settings.history import history_of


def without_extras(cluster: Document) -> Document:
    """Its render shows, by contrast, where the stored config has a say."""
    fields = ("extraArgs", "extraEnvs", "extraVolumes")
    paths = [(*section.split("."), field) for section in SECTIONS.values() for field in fields]
    return apply_edits(
        cluster, (Difference(p, "", None, None) for p in [*paths, ("imageRepository",)])
    )


def pending(
    snapshot: Snapshot, tracked: Mapping[Key, Tracked], bare: Render
) -> dict[Key, list[Difference]]:
    """The edits that stand where the stored config asks for something else."""
    kubelets = [each for (_, target), each in tracked.items() if target == KUBELET]
    values: dict[tuple[str, ...], Counter[str]] = {}
    for edit in (edit for each in kubelets for edit in each.edits):
        values.setdefault(edit.path, Counter())[repr(edit.new)] += 1

    def is_former_value(edit: Difference) -> bool:
        """If every kubelet differs from the ConfigMap, it is the ConfigMap that has moved."""
        seen = values[edit.path]
        return seen.total() == len(kubelets) and seen.most_common(1)[0][0] == repr(edit.new)

    found = {}
    for (node, target), each in tracked.items():
        if target == KUBELET:
            stored = [edit for edit in each.edits if edit.old is not None]
            found[node, target] = [e for e in stored if e.new is None or is_former_value(e)]
        elif made := rendered(bare, node, target):
            spoken = [d.path for d in compare(read_render(target, made.patched), each.base)]
            found[node, target] = [
                edit
                for edit in each.edits
                if any(edit.path[: len(path)] == path for path in spoken)
                or _was_stored(snapshot, target, edit)
            ]
    return found


def _was_stored(snapshot: Snapshot, target: str, edit: Difference) -> bool:
    """A flag that kubehop last stored, and that somebody has since taken out of the ConfigMap."""
    history = [revision for revision in history_of(snapshot) if not revision.selector]
    if not history or target not in SECTION_OF or edit.path[-2:-1] != ("flags",):
        return False
    last = extra_args(history[-1].new.cluster, SECTION_OF[target])
    return last.get(edit.path[-1][2:]) == flag_values(edit.new)
