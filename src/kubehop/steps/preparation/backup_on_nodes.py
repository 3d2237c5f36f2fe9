"""Move a backup to the control-plane nodes, for a run whose own disk does not last."""

import shutil
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.files.backup_folder import TIME_GLOB, digest_of
from kubehop.host.scripts import script
from kubehop.host.transport import CommandError, Host
from kubehop.model import layout
from kubehop.steps.context import Run

_KEPT = 3
_TRANSFER_SECONDS = 1800


async def move_to_nodes(run: Run, folder: Path) -> Path:
    """Put a copy on each control-plane node, remove the folder, and return the copies' path."""
    try:
        digests = {path: digest_of(path) for path in folder.iterdir()}
        hosts = (run.access.host(node) for node in run.control_planes if node.machine)
        await concurrently(_copy(host, folder.name, digests) for host in hosts)
    except CommandError as error:
        raise RefusedError(
            f"The backup cannot be kept on the nodes. {error}\n"
            "Make room there, or give the operator a volume and --backup-dir."
        ) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return Path(layout.BACKUPS, folder.name)


async def _copy(host: Host, name: str, digests: dict[Path, str]) -> None:
    keep = script("keep_backup")
    kibibytes = sum(path.stat().st_size for path in digests) // 1024
    present = (await host.run(keep, "list")).text.splitlines()
    await host.run(keep, "prepare", str(kibibytes), *outdated(present))
    for path, digest in digests.items():
        words = ("receive", name, path.name, digest)
        await host.run(keep, *words, stdin=path, timeout=_TRANSFER_SECONDS)
    await host.run(keep, "finish", name)


def outdated(names: Iterable[str]) -> list[str]:
    """List the backups that can go. The newest stay, and the first of each of the latest days.

    So a run that starts over and over does not push out the backup from before it.
    """
    backups = sorted(name for name in names if fnmatchcase(name, TIME_GLOB))
    first_of_day = {name[:8]: name for name in reversed(backups)}
    kept = {*backups[-_KEPT:], *sorted(first_of_day.values())[-_KEPT:]}
    return [name for name in backups if name not in kept]
