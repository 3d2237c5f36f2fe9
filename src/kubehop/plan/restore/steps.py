"""The steps of a restore, for its progress and its estimate."""

from typing import NamedTuple

from kubehop.model.planning.restore import Restore
from kubehop.model.planning.steps import Action


class RestoreSteps(NamedTuple):
    """In the order that they run. Each runs on all of its nodes side by side."""

    prepare: Action | None
    """An interrupted restore has done it."""
    switch: Action
    verify: Action
    kubelets: Action

    @property
    def left(self) -> list[Action]:
        return [step for step in self if step]


def steps_of(restore: Restore) -> RestoreSteps:
    def step(description: str, seconds: float) -> Action:
        return Action("restore", "", description, seconds=seconds)

    return RestoreSteps(
        prepare=None if restore.resumed else step("build the new etcd members", 20),
        switch=step("stop the control plane, and start it on the backup", 30),
        verify=step("wait until the control plane is healthy", 30),
        kubelets=step("restart the workers' kubelets", 15 + len(restore.workers) / 4),
    )
