"""Read a folder of kubeadm patches as kubeadm does, subfolders included."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from kubehop import yamlio
from kubehop.diff.redact import redact_patch
from kubehop.errors import InputError
from kubehop.model.events import Event, Listener, ignore
from kubehop.model.layout import KUBELET, STATIC_PODS

MAX_DEPTH = 20

_TARGETS = (*STATIC_PODS, KUBELET, "corednsdeployment", "kubeproxydaemonset")
_PATCH_NAME = re.compile(r"[\w.-]+(\+(strategic|merge|json))?\.(yaml|json)")
_SUFFIXES = (".yaml", ".yml", ".json")


def read_patches(folder: Path | None, listener: Listener = ignore) -> dict[str, str]:
    """Read each patch, by file name. `listener` is warned of all else in the folder.

    kubeadm passes over a misnamed patch with only a warning. Here it is an error.
    """
    if folder is None:
        return {}
    if not folder.is_dir():
        raise InputError(f"--patches {folder} is not a folder. Check the path.")
    paths = []
    for path in _walk(folder):
        if path.name.startswith(".") or path.suffix.lower() not in _SUFFIXES:
            listener(Event(str(path), f"left out, as {_why_no_patch(path)}", "warning"))
        elif path.name.startswith(_TARGETS) and _PATCH_NAME.fullmatch(path.name):
            paths.append(path)
        else:
            raise InputError(
                f"kubeadm would ignore {path}. Name it TARGET[suffix][+strategic|merge|json] with "
                f".yaml or .json, where TARGET is one of {', '.join(_TARGETS)}."
            )
    _require_order_of_names(paths)
    return {path.name: _read(path, listener) for path in paths}


def _walk(folder: Path, depth: int = 0) -> Iterator[Path]:
    """Yield every entry in kubeadm's order, without entering links or hidden folders."""
    if depth > MAX_DEPTH:
        raise InputError(f"{folder} is over {MAX_DEPTH} folders deep. Check --patches.")
    try:
        for path in sorted(folder.iterdir()):
            if path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
                yield from _walk(path, depth + 1)
            else:
                yield path
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check --patches.") from None


def _why_no_patch(path: Path) -> str:
    if path.name.startswith("."):
        return "it is hidden"
    if path.is_dir():
        return "kubeadm follows no link to a folder"
    return "a patch ends in .yaml or .json"


def _require_order_of_names(paths: list[Path]) -> None:
    """Refuse patches whose order would change when nodes get them all in one folder."""
    for target in _TARGETS:
        for first, second in pairwise(path for path in paths if path.name.startswith(target)):
            if first.name >= second.name:
                raise InputError(
                    f"kubeadm applies {first} before {second}, but kubehop goes by the file names "
                    f"alone. Rename them to sort in that order, as {target}1 and {target}2 do."
                )


def _read(path: Path, listener: Listener) -> str:
    text = yamlio.read_text(path)
    if not yamlio.load_all(text, str(path), strict=True):
        listener(Event(str(path), "is empty, so it patches nothing", "warning"))
    redact_patch(text)  # So that its secrets are known where a message quotes them.
    return text
