"""What a change of settings is to achieve, and the goal that undoes earlier ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kubehop.config.settings import Settings
from kubehop.errors import RefusedError
from kubehop.model.difference import Difference
from kubehop.model.snapshot import Snapshot
from kubehop.plan.history import history_of, since, undoing, undoing_on_nodes, unfinished


@dataclass(frozen=True)
class Goal:
    title: str
    """For the history. It must hold no secret."""
    edit: Callable[[Settings], Settings]
    selector: str = ""
    """Only the kubelets of these nodes change."""
    roll_out: bool = False
    files: Mapping[str, str] = field(default_factory=dict)
    """Text for each control-plane node, by its path there."""
    restore: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By node and path, the digest of a content that the node has kept."""
    on_nodes: Mapping[str, Sequence[Difference]] = field(default_factory=dict)
    """With a selector, edits to each node's own kubelet config."""
    drop_edits: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()


def rollback_goal(snapshot: Snapshot, number: int | None) -> Goal:
    """Undoes every change after that revision, or with None the last one."""
    begun = unfinished(snapshot)
    if begun and number is None and not begun.title.startswith("rollback"):
        raise RefusedError(
            f"The last change, begun at {begun.at!r}, was cut off and is not in the history yet. "
            "Run it again to finish it, or name the revision to go back to."
        )
    later = since(history_of(snapshot), number)
    restore: dict[str, dict[str, str]] = {}
    for node, digests in (each for revision in later for each in revision.replaced.items()):
        restore[node] = restore.get(node, {}) | digests
    return Goal(
        f"rollback to {later[-1].number - 1 if later else number}",
        undoing([each for each in later if not each.selector]),
        selector=later[0].selector if later else "",
        restore=restore,
        on_nodes=undoing_on_nodes(later),
    )
