"""How a run goes about its steps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from kubehop.errors import InputError
from kubehop.model.window import Window

WIDTH = r"[1-9][0-9]{0,5}%?"
"""A count or a percentage of nodes."""

_DURATIONS = ("drain_timeout", "detach_timeout", "gate_timeout", "hook_timeout", "drain_estimate")


@dataclass(frozen=True)
class Condition:
    """A health gate that is open while an object has this condition."""

    path: str
    """The object's path in the API."""
    type: str
    status: str = "True"


@dataclass(frozen=True)
class Limits:
    """The pace and the precautions of a run. None of this changes what the cluster ends as."""

    max_unavailable: str = "1"
    """How many workers may roll at once: a count, or a percentage such as `10%`."""
    drain_timeout: float = 600
    """Seconds for one node's drain."""
    until: datetime | None = None
    """No node is started on after this."""
    backup_dir: Path = Path("kubehop-backups")
    hooks: Mapping[str, str] = field(default_factory=dict)
    """By external pool, a local shell command that replaces its machines."""
    pool_limits: Mapping[str, str] = field(default_factory=dict)
    """By pool, a limit within `max_unavailable`. The name "" stands for workers in no pool."""
    zone_label: str = ""
    """Only workers with the same value of this label roll together."""
    canary: bool = True
    max_failures: int = 1
    soft_taint: bool = True
    detach_timeout: float = 300
    """Seconds to wait for a drained node's volumes to detach. 0 does not look."""
    windows: tuple[Window, ...] = ()
    """Nodes are started on only within these."""
    gates: tuple[str | Condition, ...] = ()
    """Local shell commands that must succeed, and conditions that must hold, before each node."""
    gate_timeout: float = 1800
    before_node: str = ""
    after_node: str = ""
    lb_hook: str = ""
    """Takes an API server out of the load balancer, and puts it back."""
    hook_timeout: float = 600
    drain_estimate: float | None = None
    """Seconds that a drain is expected to take. The default comes from the cluster."""
    only_canaries: bool = False
    """Pause an upgrade once one worker of each pool runs the new kubelet."""
    while_drained: str = ""
    """Runs between a worker's drain and its swap."""
    pool_label: str = ""
    """Workers in no declared pool are pooled by their value of this label."""
    record: Path | None = None
    """A text file to which each run adds who ran what, and how it ended."""
    backup: bool = True
    """Take a backup before settings or certificates change. An upgrade goes by its phases."""
    backups_on_nodes: bool = False
    """Move each backup from `backup_dir` to the disks of the control-plane nodes."""
    script: str = field(default="", repr=False)
    """The text of `Upkeep.script`."""
    runtime_archives: str = "https://github.com/containerd/containerd/releases/download"
    """A URL or a folder with containerd's releases, for nodes that have it from no package."""

    def __post_init__(self) -> None:
        if self.until and not self.until.tzinfo:
            raise InputError("`until` has no time zone. Add one, as with `astimezone()`.")
        for width in (self.max_unavailable, *self.pool_limits.values()):
            if not (isinstance(width, str) and re.fullmatch(WIDTH, width)):
                raise InputError(f'{width!r} is no limit for workers. Write it as "3" or "10%".')
        if not (isinstance(self.max_failures, int) and self.max_failures >= 1):
            raise InputError(f"`max_failures` is {self.max_failures!r}. Write it as 1 or more.")
        for name in _DURATIONS:
            seconds = getattr(self, name) or 0
            if not (isinstance(seconds, int | float) and seconds >= 0):
                raise InputError(f"`{name}` is {seconds!r}. Write it as seconds, from 0 up.")
