"""Keep backups, which hold the cluster's keys, out of a git work tree around them."""

import os
import re
from pathlib import Path

from kubehop.files.backup_folder import INDEX, PARTIAL, TIME_GLOB

_HEADING = "# kubehop's backups and logs. The backups hold the cluster's keys."
_PATTERNS = (f"/{TIME_GLOB}/", f"/{TIME_GLOB}{PARTIAL}/", f"/{TIME_GLOB}.log")


def make_ignored_folder(folder: Path) -> None:
    """Create the folder for backups and logs if need be, and have git ignore them.

    A folder that was there already may hold the user's files, so only kubehop's are named in it.
    """
    gitignore = folder / ".gitignore"
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        wanted = ["*"]
    else:
        renamed = (index.parent for index in sorted(folder.glob(f"*/{INDEX}")))
        wanted = [*_PATTERNS, *(_pattern(each.name) for each in renamed if _is_renamed(each))]
    present = gitignore.read_bytes() if gitignore.exists() else b""
    lines = os.fsdecode(present).splitlines()
    if not lines and wanted != ["*"]:
        wanted.append("/.gitignore")
    missing = [line for line in wanted if line not in lines]
    if missing and lines[-1:] != ["*"]:
        text = "".join(f"{line}\n" for line in (_HEADING, *missing))
        with open(gitignore, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(os.fsencode(f"\n{text}" if present else text))


def _is_renamed(folder: Path) -> bool:
    """Whether it is a backup that no longer has the name that kubehop gave it."""
    is_backup = (folder / "etcd.db").exists() or any(folder.glob("*.tar.gz"))
    return is_backup and not folder.match(TIME_GLOB)


def _pattern(name: str) -> str:
    escaped = re.sub(r"[\\*?\[]", r"\\\g<0>", name)
    return f"/{re.sub(r'[^ -~]+', '*', escaped)}/"
