"""What the operator asks for."""

from typing import Literal

from kubehop.errors import InputError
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

    def __post_init__(self) -> None:
        if self.policy not in ("in-place", "external"):
            raise InputError(f"A pool's policy is in-place or external. Correct {self.policy!r}.")


class Upkeep(Value, frozen=True):
    """What is done to a host while it is drained, in this order."""

    runtime: Version | None = None
    """The version of containerd to move to."""
    script: str = ""
    """The digest of what to run. Its text is in `Limits`, since it may hold secrets."""
    reboot: Literal["never", "if-needed", "always"] = "never"
    occasion: str = ""
    """Tells this month's roll from last month's. A node keeps it, to show that it is done."""

    @property
    def needs_mark(self) -> bool:
        """A new runtime shows by itself. A command or a reboot does not."""
        return bool(self.script) or self.reboot != "never"

    @property
    def mark(self) -> str:
        return f"1 {self.occasion} {self.script} {self.reboot}\n"

    @property
    def parts(self) -> tuple[str, ...]:
        """Each thing that is done, in words."""
        reboots = {"never": "", "if-needed": "reboot if needed", "always": "reboot"}
        parts = (
            f"move containerd to {self.runtime}" if self.runtime else "",
            self.script and f"run the command {self.script[:8]}",
            reboots[self.reboot],
        )
        return tuple(filter(None, parts))

    @property
    def description(self) -> str:
        return ", ".join(self.parts)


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
    upkeep: Upkeep | None = None
    """For each node whose kubelet moves, in its first drain."""

    def waives(self, check: str) -> bool:
        return check.lower() in map(str.lower, self.waivers)
