"""What a change of settings is to achieve, and the goals that undo or finish earlier ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from kubehop.config.settings import Settings
from kubehop.errors import RefusedError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.plan.settings.history import (
    ROLLBACK,
    Revision,
    history_of,
    inverse,
    since,
    undoing,
    unfinished,
)
from kubehop.plan.settings.unfinished import unfinished_change


@dataclass(frozen=True)
class SettingsRequest:
    """A change of settings, applied to the cluster as it was before any unfinished change."""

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
    replays: tuple[Revision, ...] = ()
    """What these did to hand edits, and to single nodes' kubelets, is done again, in order."""
    drop_edits: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """Those that the operator has named. A hand edit gives way to them whatever their value."""
    finishes: bool = False
    """Where a change is unfinished, `finishing` makes the goal."""
    require_current: Callable[[Snapshot], None] = lambda _: None
    """Raises if what the goal was made from has changed since."""
    on_idle_key: Callable[[Settings, str], None] = lambda *_: None
    """Is told each of `keys` that changes no setting and no hand edit."""


def rollback_goal(snapshot: Snapshot, number: int | None) -> SettingsRequest:
    """Undo every change after that revision, an unfinished one included.

    With None it is the last change. If that is an unfinished rollback, it is finished.
    """
    history, begun = history_of(snapshot), unfinished(snapshot)
    if begun and number is None:
        number = begun.number - 1 if begun.rolls_back_to is None else begun.rolls_back_to
    later = [] if begun and number == begun.number - 1 else since(history, number, begun)
    restore: dict[str, dict[str, str]] = {}
    for node, digests in (each for revision in later for each in revision.replaced.items()):
        restore[node] = restore.get(node, {}) | digests

    def require_current(now: Snapshot) -> None:
        if (history_of(now), unfinished(now)) != (history, begun):
            raise RefusedError(
                "Another run has changed the history since this rollback was planned. "
                "Look at `kubehop config history`, and run the command again."
            )

    undone = [begun, *later] if begun else later
    return SettingsRequest(
        f"{ROLLBACK}{later[-1].number - 1 if later else number}",
        undoing(later),
        selector=undone[0].selector if undone else "",
        restore=restore,
        replays=tuple(map(inverse, later)),
        require_current=require_current,
    )


def finishing(snapshot: Snapshot, asked: SettingsRequest) -> SettingsRequest:
    """Return the request that finishes an unfinished change, or `asked` if there is none.

    It takes its files and options from `asked`.
    """
    begun, finding = unfinished(snapshot), unfinished_change(snapshot)
    if not (asked.finishes and begun and finding):
        return asked
    if asked.selector not in ("", begun.selector):
        raise RefusedError(f"{finding.message}\nPass --selector ''. {finding.fix}")
    if missing := [path for path in begun.lost_files if path not in asked.files]:
        raise RefusedError(
            f"{finding.message}\nThe cluster does not store the content of {missing[0]}, "
            f"so it must be sent again. {finding.fix}"
        )
    if begun.rolls_back_to is not None:
        goal = rollback_goal(snapshot, begun.rolls_back_to)
    else:
        goal = SettingsRequest(
            begun.title,
            undoing([inverse(begun)]),
            selector=begun.selector,
            roll_out=begun.title == asked.title and not begun.selector,
            replays=(begun,),
        )
    return replace(goal, files=asked.files, drop_edits=asked.drop_edits, waivers=asked.waivers)
