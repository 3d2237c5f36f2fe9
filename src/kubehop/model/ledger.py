"""What a run has done to the cluster. Its exit code and its closing summary are derived from it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kubehop.model.planning.steps import Kubeadm, Roll, Step, Swap, Update

Result = Literal["started", "finished", "failed", "reverted"]
"""`started` has an unknown effect, `failed` has left some, and `reverted` has left none."""


@dataclass
class Entry:
    """One change to a node or to an API object."""

    subject: str
    step: Step | Kubeadm | None
    """None for a change that is not a whole step, such as the evictions of a drain."""
    result: Result = "started"

    def finish(self) -> None:
        self.result = "finished"

    def fail(self) -> None:
        self.result = "failed"

    def revert(self) -> None:
        self.result = "reverted"


@dataclass
class Ledger:
    """Steps write down what happened. Everything else is computed."""

    entries: list[Entry] = field(default_factory=list)
    states: dict[str, str] = field(default_factory=dict)
    """By node or object, the last thing that happened to it, in words."""
    backups: list[Path] = field(default_factory=list)
    deleted: set[str] = field(default_factory=set)
    """The workers whose Nodes have been deleted during the run."""
    latecomers: set[str] = field(default_factory=set)
    """The workers that have joined during the run, and that it has not upgraded."""

    def start(self, subject: str, step: Step | Kubeadm | None = None) -> Entry:
        """Enter a change before it is made, and return the entry for its result."""
        self.entries.append(entry := Entry(subject, step))
        return entry

    def note(self, subject: str, state: str) -> None:
        self.states[subject] = state

    def write_off(self, subject: str, state: str) -> None:
        """Note that a node is gone, so that no step on it has an unknown effect any more."""
        self.note(subject, state)
        self.deleted.add(subject)
        for entry in self.entries:
            if entry.subject == subject and entry.result == "started":
                entry.fail()

    def extend(self, later: "Ledger") -> None:
        """Add what a later run of the same command has done."""
        self.entries += later.entries
        self.states |= later.states
        self.backups += later.backups
        self.deleted |= later.deleted

    def revert_all(self) -> None:
        for entry in self.entries:
            entry.revert()

    @property
    def changed(self) -> bool:
        """Whether the cluster may no longer be as the run found it."""
        return any(entry.result != "reverted" for entry in self.entries)

    @property
    def finished(self) -> list[Step | Kubeadm]:
        """The steps that have taken effect, in the order in which they started."""
        return [entry.step for entry in self.entries if entry.step and entry.result == "finished"]

    @property
    def unsound(self) -> set[str]:
        """The nodes and objects that a step has left unhealthy, or in an unknown state."""
        return {
            entry.subject
            for entry in self.entries
            if isinstance(entry.step, Swap | Roll | Update) and entry.result == "started"
        }
