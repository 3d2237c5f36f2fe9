"""What the operator asks for."""

from typing import Literal

from kubehop.model.planning.route import WorkerPolicy
from kubehop.model.value import Value
from kubehop.model.version import Version


class Skip(Value, frozen=True):
    phase: str
    asked_by: str
    """A flag, a file or the cluster."""


class Pool(Value, frozen=True):
    name: str
    selector: str
    policy: Literal["in-place", "external"] = "in-place"
    """Upgraded over SSH, or replaced by something else and never logged in to."""
    hold: bool = False


class Request(Value, frozen=True):
    target: Version
    via: tuple[Version, ...] = ()
    workers: WorkerPolicy = "all"
    selector: str = ""
    """Only workers with these labels roll."""
    skips: tuple[Skip, ...] = ()
    only: tuple[str, ...] = ()
    """If given, these phases and their preconditions are all that runs."""
    drop_edits: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()
    addons: dict[str, Literal["managed", "foreign", "auto"]] = {}  # noqa: RUF012 (msgspec copies)
    """Overrules what looking finds."""
    pools: tuple[Pool, ...] = ()
    drain_patches: bool = False
    """Drain for a patch release too."""

    def waives(self, check: str) -> bool:
        return check.lower() in map(str.lower, self.waivers)
