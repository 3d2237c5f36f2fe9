"""`kubehop backup`."""

from pathlib import Path

from cyclopts import App

from kubehop.apply import backup_folder
from kubehop.cli.invocation import Invocation
from kubehop.cli.options import DEFAULTS, Options
from kubehop.errors import RefusedError
from kubehop.workflows.backup import create_backup

app = App(name="backup", help="Take, check and prune backups.")


@app.command
def create(*, options: Options = DEFAULTS) -> None:
    """Save an etcd snapshot and each control-plane node's configuration and keys.

    Example: `kubehop backup create --backup-dir backups`
    """
    run = Invocation(options)
    limits = run.limits
    folder = run.on_cluster(lambda access: create_backup(access, limits))
    run.report({"folder": str(folder)}, [f"Saved in {folder}. It holds the cluster's keys."])


@app.command
def verify(folder: Path, /, *, options: Options = DEFAULTS) -> None:
    """Check a backup's files against their digests. Needs no cluster.

    Example: `kubehop backup verify kubehop-backups/20260131T040000.000Z`
    """
    run = Invocation(options)
    index = backup_folder.verify(folder)
    lines = [f"{folder} is intact. It holds {', '.join(index.digests)}."]
    if backup_folder.SNAPSHOT not in index.digests:
        lines.append("It has no etcd snapshot.")
    run.report(index, lines)


@app.command
def prune(*, keep: int = 3, options: Options = DEFAULTS) -> None:
    """Remove old backups from this machine, keeping the newest of each cluster.

    Example: `kubehop backup prune --keep 5`
    """
    run = Invocation(options)
    old = backup_folder.superseded(run.limits.backup_dir, keep)
    if old and not run.approves([f"Remove {folder}" for folder in old], ask=True):
        raise RefusedError("The removal was not approved.")
    for folder in old:
        backup_folder.remove(folder)
    run.report({"removed": list(map(str, old))}, [f"Backups removed: {len(old)}."])
