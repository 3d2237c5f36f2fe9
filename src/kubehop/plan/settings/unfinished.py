"""A change of settings that has not ended: what nodes may have of it, and the ways out."""

import shlex
from collections.abc import Collection

from msgspec.structs import replace

from kubehop.config.files import VOLUME_PREFIX
from kubehop.config.settings import Settings, changes
from kubehop.diff.redact import redact_difference
from kubehop.errors import RefusedError
from kubehop.facts.versions import require_one_version
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.text import listed
from kubehop.plan.settings.history import (
    Revision,
    inverse,
    open_changes,
    settings_of,
    undoing,
    unfinished,
)
from kubehop.plan.settings.places import is_under

_NAMED = 5


def settings_before(snapshot: Snapshot) -> Settings:
    """Return the stored settings, without what an unfinished change has stored already."""
    return undoing(open_changes(snapshot))(settings_of(snapshot))


def settings_in_play(snapshot: Snapshot) -> list[Settings]:
    """List the settings that an unfinished change may have left on nodes. Empty with none."""
    if not (revisions := open_changes(snapshot)):
        return []
    before = settings_before(snapshot)
    return [before, *(undoing([inverse(each)])(before) for each in revisions)]


def unfinished_change(snapshot: Snapshot) -> Finding | None:
    """Make a blocker that names the unfinished change, and the commands that end it."""
    if not (begun := unfinished(snapshot)):
        return None
    edits = (*begun.removed_edits, *begun.restored_edits)
    parts = [*_keys(begun), *begun.sent_paths] or sorted(
        {redact_difference(each.edit).label for each in edits}
    )
    where = f" on {begun.selector}" if begun.selector else ""
    files = "".join(f" --file {shlex.quote(path)}=LOCAL_FILE" for path in begun.lost_files)
    return checks.UNFINISHED_CHANGE.blocker(
        f"revision {begun.number}",
        f"A change of settings ({begun.title}, by {begun.by} at {begun.at}) has not ended. "
        f"It changes {listed(parts, _NAMED)}{where}, and may have reached only some nodes.",
        f"If no run is under way, finish it with `kubehop config apply{files}`, or take it back "
        f"with `kubehop config rollback {begun.number - 1}`.",
    )


def check_unfinished(snapshot: Snapshot, blocking: bool) -> list[Finding]:
    """Report an unfinished change.

    It never blocks a half-done upgrade, since no setting can change until that is finished.
    """
    if not (finding := unfinished_change(snapshot)):
        return []
    try:
        require_one_version(snapshot)
    except RefusedError:
        blocking = False
    return [finding if blocking else replace(finding, severity="warning")]


def ends_unfinished(plan: Plan) -> bool:
    """Whether that plan for settings closes an unfinished change, even if it has no step."""
    return any(finding.is_from(checks.UNFINISHED_CHANGE) for finding in plan.findings)


def takes_over(begun: Revision, fresh: Revision, keys: Collection[str]) -> bool:
    """Whether the fresh change, which names `keys`, decides all that the begun one is about."""
    if begun.selector != fresh.selector:
        return False
    if wanted := _keys(begun):
        decided = {*keys, *_keys(fresh)}
        return all(is_under(key, decided) for key in wanted)
    return _edited(begun) <= _edited(fresh) and {*begun.sent_paths} <= {*fresh.sent_paths}


def _keys(revision: Revision) -> list[str]:
    """List the keys that a revision changes, without the mounts that kubehop adds by itself."""
    labels = (change.label for change in changes(revision.old, revision.new))
    return [label for label in labels if f".extraVolumes.{VOLUME_PREFIX}" not in label]


def _edited(revision: Revision) -> set[tuple[str, tuple[str, ...]]]:
    edits = (*revision.removed_edits, *revision.restored_edits)
    return {(each.target, each.edit.path) for each in edits}
