"""What the engine asks of a goal. Only `name`, `purpose` and `plan` have no default."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Self, TypeVar

from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Action, Kubeadm, Step
from kubehop.model.records import Checkpoint
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.steps.context import Run


@dataclass(frozen=True)
class Planned:
    """A plan, and the cluster that it was made for. A goal that has more to say subclasses it."""

    snapshot: Snapshot
    plan: Plan
    baseline: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Facts for the checkpoint, by which a later run can tell what this one has done."""
    images_from: Document | None = field(default=None, kw_only=True)
    """The ClusterConfiguration that names the images to stage, if the stored one does not."""
    leaves_checkpoint: bool = field(default=False, kw_only=True)
    """The run needs no checkpoint, or does only a part of the run that has stored one."""
    verifies: bool = field(default=False, kw_only=True)
    """Whether to plan once more after the last stage, and expect nothing left to do."""

    @property
    def has_work(self) -> bool:
        return not self.plan.is_empty


P = TypeVar("P", bound=Planned)


class Goal(ABC, Generic[P]):
    """Something to achieve in a cluster. A goal plans, and `converge` does the rest."""

    name: ClassVar[str]
    """Lower case, with hyphens. Saved plans and checkpoints are stored under it."""
    keeps_checkpoint: ClassVar[bool] = False
    """Set it if the cluster itself does not show how far an earlier run has come."""
    plans_own_backups: ClassVar[bool] = False
    """Otherwise the engine adds a backup to a plan that disturbs the control plane."""
    tolerates_stuck_jobs: ClassVar[bool] = False
    """Set it if the goal is safe although an earlier job cannot bring its node back."""
    works_without_api: ClassVar[bool] = False
    """Set it if `observe` can return an outage. The run then has no lock until it takes one."""

    @property
    @abstractmethod
    def purpose(self) -> str:
        """What the lock, the log and `--record` call the run."""

    async def observe(self, access: Access) -> Snapshot:
        """Read the cluster. Override it to log in to fewer nodes."""
        return await observe(access)

    @abstractmethod
    async def plan(self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None, /) -> P:
        """Plan what is left to do. It may read more, and must change nothing.

        It is called before the question, again under the lock, and again between stages.
        The engine leaves out the stages that the checkpoint lists as finished.
        """

    def resumes(self, checkpoint: Checkpoint) -> bool:
        """Whether the run that has left this checkpoint was after the same thing."""
        return True

    def pinned(self, approved: P) -> Self:
        """Return the goal with what it left open decided as it was approved."""
        return self

    def in_run(self, run: Run, snapshot: Snapshot) -> Snapshot:
        """Return a newer snapshot as a run that is under way should plan from it."""
        return snapshot

    def recording(self, run: Run, planned: P) -> AbstractAsyncContextManager[None]:
        """Return a context around all stages, in which the goal keeps a record of its own."""
        return nullcontext()

    async def perform(self, planned: P, run: Run, action: Action, /) -> str:
        """Carry out an `Action` of this goal's plan, and return its result in a few words."""
        raise NotImplementedError(f"{self.name} has planned an action that it cannot perform")

    def undo(self, planned: P, finished: Sequence[Step | Kubeadm]) -> list[Step]:
        """Return the steps that take a failed stage back. With none, a rerun goes forward."""
        return []
