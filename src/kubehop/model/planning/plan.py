"""The preview of a run, which is also its instructions."""

from typing import Any, Literal

from kubehop.model.planning.finding import Finding
from kubehop.model.planning.pace import Pace
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import Backup, Kubeadm, Staging, Step, unfold
from kubehop.model.value import Value
from kubehop.model.version import Version

FORMAT = 2
"""Format 1 has the same keys, but other markers and the digests of the real bytes."""

Reason = Literal["release", "config", "patch", "dropped"]
"""The new release, the stored config, one of the user's patches, or a hand edit let go."""


class Change(Value, frozen=True):
    """Secrets in it are redacted."""

    path: tuple[str, ...]
    label: str
    old: Any
    new: Any
    reason: Reason


class Diff(Value, frozen=True):
    """The changes to one file on the nodes where they are equal, or to one API object."""

    target: str
    nodes: tuple[str, ...]
    changes: tuple[Change, ...]
    unified: str


class Edit(Value, frozen=True):
    """One hand edit, on every node that has it. Secrets in it are redacted."""

    id: str
    target: str
    nodes: tuple[str, ...]
    label: str
    stock: Any
    """What kubeadm would write. None when absent."""
    live: Any
    stored: bool = False
    """The stored config asks for `stock`: it is pending here, or was changed by hand."""
    dropped: bool = False
    path: tuple[str, ...] = ()
    """Where it is in the document."""


class Addon(Value, frozen=True):
    name: str
    state: Literal["managed", "absent", "foreign"]
    reason: str
    version: Version | None = None


class Skipped(Value, frozen=True):
    phase: str
    asked_by: str
    leaves: str
    """What stays undone."""


class Hop(Value, frozen=True):
    """Steps that run together, before the engine reads the cluster and plans again."""

    version: Version
    """The version of Kubernetes that the cluster runs afterwards."""
    steps: tuple[Step, ...]
    diffs: tuple[Diff, ...]
    notes: tuple[str, ...] = ()
    name: str = ""
    """Unique in its plan. An upgrade's hop has none, and is known by its version."""

    @property
    def title(self) -> str:
        return self.name or str(self.version)

    @property
    def all_steps(self) -> list[Step | Kubeadm]:
        return list(unfold(self.steps))

    @property
    def changes_something(self) -> bool:
        return any(not isinstance(step, Backup) for step in self.steps)


class Intent(Value, frozen=True):
    """One thing that a plan does or carries, as it is approved."""

    what: str
    node: str
    """Empty for the cluster."""
    digest: str = ""
    """Of the redacted file, if it is about one. In an amendment, of the whole intent."""


class Plan(Value, frozen=True):
    cluster: str
    """The UID of kube-system."""
    request: Request
    route: Route
    stages: tuple[Staging, ...]
    """What is put on the nodes beforehand: binaries, packages and images."""
    hops: tuple[Hop, ...]
    """The stages, which in an upgrade are its hops. The first is exact, the rest are forecasts."""
    edits: tuple[Edit, ...]
    addons: tuple[Addon, ...]
    skipped: tuple[Skipped, ...]
    findings: tuple[Finding, ...]
    format: int = FORMAT
    nodes: tuple[str, ...] = ()
    """All that the cluster had, in an upgrade's plan."""
    control_planes: tuple[str, ...] = ()
    """The names of the control-plane nodes. Their number decides whether the API stays up."""
    patched: tuple[Edit, ...] = ()
    """What patches set, adopted edits included."""
    amendments: tuple[Intent, ...] = ()
    """What was approved after the plan was saved."""
    cordoned: tuple[str, ...] = ()
    """The nodes that were cordoned, in an upgrade's plan."""
    goal: str = "upgrade"
    """What the plan is for, such as `config` or `certs-renew`."""
    backup: Backup | None = None
    """Taken before the first stage. An upgrade has a backup in each hop instead."""
    decisions: tuple[Intent, ...] = ()
    """What else the goal has decided, that needs approval and that no diff shows."""
    pace: Pace = Pace()

    @property
    def title(self) -> str:
        if self.goal == "upgrade":
            return f"Upgrade to {self.request.target}"
        return f"kubehop {self.goal.replace('-', ' ')}"

    @property
    def steps(self) -> list[Step]:
        """The steps of all stages, in order."""
        return [step for hop in self.hops for step in hop.steps]

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocker"]

    @property
    def is_empty(self) -> bool:
        return not (self.stages or self.hops or self.backup)
