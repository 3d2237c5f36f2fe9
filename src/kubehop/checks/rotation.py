"""Checks that nothing else changes a cluster in the midst of a rotation."""

from collections.abc import Iterator

from kubehop.facts.rotation import command_of, rotation_of
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding


def check_rotation(snapshot: Snapshot, blocking: bool = True) -> Iterator[Finding]:
    """Report the open rotation, with its stage."""
    if not (rotation := rotation_of(snapshot)):
        return
    stage = "".join(rotation.begun[-1:]) or "prepare"
    place = "after" if stage in rotation.finished else "in"
    course = "is being aborted, and is" if rotation.aborted else "is"
    yield checks.ROTATION_OPEN.finding(
        rotation.subject,
        f"Its rotation of {rotation.began:%Y-%m-%d %H:%M} UTC {course} {place} the stage "
        f"{stage!r}.",
        f"Finish it with `{command_of(rotation)}{' --abort' if rotation.aborted else ''}`.",
        blocks=blocking,
    )
