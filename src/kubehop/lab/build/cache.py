"""Folders that are slow to build, kept between runs and shared between processes."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kubehop.errors import InputError


def lab_home() -> Path:
    """Return the folder for the lab's cache and its running cluster."""
    return Path(os.environ.get("KUBEHOP_LAB_HOME") or "~/.cache/kubehop/lab").expanduser().resolve()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file lock. The kernel frees it when its holder dies."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise InputError(
            f"Cannot write to {path.parent}: {error.strerror}. "
            "Set KUBEHOP_LAB_HOME to a folder that you can write to."
        ) from None
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry_of(name: str, inputs: object) -> Path:
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    return lab_home() / "cache" / f"{name}-{key}"


def cached(name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills from `inputs`, and build it if it is not there.

    It gets its final name only when it is whole, so an interrupted build is never used.
    """
    entry = entry_of(name, inputs)
    if entry.is_dir():
        return entry
    with locked(entry.with_name(f"{entry.name}.lock")):
        if not entry.is_dir():
            partial = entry.with_name(f"{entry.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(entry)
    return entry
