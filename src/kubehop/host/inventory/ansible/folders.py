"""Walk a folder in the order in which Ansible reads it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path.") from None


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises for too long a name.)


def files_below(
    folder: Path, wanted: Callable[[Path], bool], above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Yield the files by name, and those of a subfolder in its place. Hidden ones never count."""
    real = folder.resolve()
    if real in above:
        raise InputError(f"{folder} is a link to a folder that holds it. Remove the link.")
    if len(above) > yamlio.MAX_DEPTH:
        raise InputError(f"{folder} is over {yamlio.MAX_DEPTH} folders deep. Move its files up.")
    for path in entries(folder):
        if path.name.startswith(".") or path.name.endswith("~") or not wanted(path):
            continue
        if is_folder(path):
            yield from files_below(path, wanted, (*above, real))
        elif os.path.isfile(path):  # noqa: PTH113
            yield path
