"""Take, check and restore backups."""

from collections.abc import Callable
from pathlib import Path

from kubehop.api.arguments import answer_of, checked, checked_names
from kubehop.api.calls import DEFAULT_LIMITS, on_cluster
from kubehop.engine.converge import converge, unasked
from kubehop.files import backup_folder
from kubehop.goals.backup.goal import CreateBackup
from kubehop.goals.restore import goal as restore
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.restore import Restore
from kubehop.model.records import BackupIndex
from kubehop.observe.access import Access
from kubehop.observe.connection import Connection
from kubehop.observe.restore.cluster import trusted_by


def create_backup(
    connection: Connection, *, limits: Limits = DEFAULT_LIMITS, listener: Listener = ignore
) -> Path:
    """Save an etcd snapshot and the control plane's files, and return the new folder."""
    limits = checked(limits)
    outcome = on_cluster(
        connection, lambda access: converge(access, CreateBackup(), unasked, limits), listener
    )
    [folder] = outcome.ledger.backups
    return folder


def verify_backup(folder: Path) -> BackupIndex:
    """Check a backup's files against their digests, and return its index. Needs no cluster."""
    return backup_folder.verify(Path(folder))


def restore_backup(
    connection: Connection,
    folder: Path,
    *,
    approve: Callable[[BackupIndex], bool],
    afresh: bool = False,
    without: tuple[str, ...] = (),
    waivers: tuple[str, ...] = (),
    limits: Limits = DEFAULT_LIMITS,
    listener: Listener = ignore,
) -> BackupIndex:
    """Check a backup and the nodes, ask `approve`, and restore it. Returns the backup's index."""
    connection, folder, limits = checked(connection), Path(folder), checked(limits)
    without, waivers = checked_names("without", without), checked_names("waivers", waivers)
    backup_folder.read_index(folder)  # A mistyped folder is told before a missing kubeconfig.

    async def work(access: Access) -> Restore:
        return await restore.restore_backup(
            access,
            folder,
            limits,
            lambda planned: answer_of(approve, planned.index),
            trusted=trusted_by(connection.kubeconfig, connection.context),
            afresh=afresh,
            without=without,
            waives=lambda check: check.lower() in map(str.lower, waivers),
        )

    return on_cluster(connection, work, listener).index
