"""Kill a command after each change that it makes.

A kill runs no cleanup, so what it leaves is a copy of the cluster and of the operator's folder at
that moment. One uninterrupted run thus yields every kill.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from kubehop.engine import lock
from kubehop.model.events import ignore
from kubehop.model.planning.limits import Limits
from tests.memory import access
from tests.memory.cluster import Cluster


class Kill(NamedTuple):
    after: str
    cluster: Cluster
    backups: Path


def run(command, cluster, backups, listener=ignore, **limits):
    limits = Limits(backup_dir=backups, **limits)
    return access.run(cluster, lambda opened: command(opened, limits), listener)


def run_and_copy(command, cluster, folder):
    """Run the command to its end with `folder/whole` for its backups, and return every kill."""
    kills, backups = [], folder / "whole"

    def copy(change):
        number = len(kills) + 1
        kill = Kill(f"change {number}, {change}", cluster.copy(), folder / str(number))
        if backups.exists():
            shutil.copytree(backups, kill.backups)
        kills.append(kill)

    cluster.on_change = copy
    run(command, cluster, backups)
    cluster.on_change = None
    return kills


def at_once(cluster):
    """The next run starts on the same machine, and sees that the lock's process is gone.

    A job that the killed run has started still runs.
    """
    if lease := cluster.api.objects["leases"].get(lock.NAME):
        lease["spec"]["leaseDurationSeconds"] = -1


def once_the_lock_lapses(cluster):
    """The next run starts on another machine. The jobs have ended by themselves."""
    cluster.wait(lock.SECONDS + 1)
