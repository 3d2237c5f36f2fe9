"""Edits as kubeadm patch files that stay right under later releases, because they go by name."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kubehop import yamlio
from kubehop.config.empty_fields import EMPTY_VALUES
from kubehop.diff.shapes.container import flag_values
from kubehop.diff.shapes.shape import Path
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.value import Document

_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "volumes", "env", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
_COMMAND_LINE = ("command", "arguments", "flags")


def own_part(target: str, edit: Difference) -> str | None:
    """The field of the component's own container that an edit is in, such as `flags`."""
    inside = edit.path[:3] == ("spec", "containers", target) and len(edit.path) > 3
    return edit.path[3] if inside else None


def obstacle(target: str, edit: Difference) -> str | None:
    """Why no lasting patch can hold the edit, if none can."""
    part = own_part(target, edit)
    if part == "image":
        return "A patch would pin the image through upgrades. Set imageRepository for a mirror."
    if part in ("command", "arguments") or edit.path == ("spec", "containers", target):
        return "A patch would pin the whole command through upgrades."
    if part == "flags" and edit.new is None:
        return "kubeadm cannot remove a flag. If it comes from extraArgs, unset it there."
    if part == "flags" and not _appended(edit):
        return "A patch can add a flag by name, but cannot change one."
    return None


def patches_that_set(target: str, edit: Difference, files: Mapping[str, str]) -> list[str]:
    """The patch files that may set what the edit changes. It errs on the side of naming one."""
    key = "image" if own_part(target, edit) == "image" else edit.path[-1]
    mention = rf"(?<![\w-]){re.escape(key)}(?![\w-])"
    rewrite = r"""\bcommand["']?:|/command(?!/-)"""
    is_flag = own_part(target, edit) == "flags"
    return [
        name
        for name, text in sorted(files.items())
        if name.startswith(target)
        and name.endswith((".yaml", ".json"))
        and (
            (edit.old is not None and re.search(mention, text))
            or (is_flag and not is_ours(name) and re.search(rewrite, text))
        )
    ]


def is_ours(name: str) -> bool:
    return "-kubehop+" in name


def with_patches(
    files: Mapping[str, str], target: str, edits: Sequence[Difference], live: Document
) -> dict[str, str]:
    """The node's patch files, with the edits after what those already hold."""
    result = dict(files)
    flags = [edit for edit in edits if own_part(target, edit) == "flags"]
    if flags:
        name = f"{target}-kubehop+json.json"
        earlier = [step for patch in yamlio.load_all(files.get(name, ""), name) for step in patch]
        result[name] = json.dumps(earlier + _flag_steps(target, flags), indent=2) + "\n"
    if rest := [edit for edit in edits if edit not in flags]:
        name = f"{target}-kubehop+{'merge' if target == KUBELET else 'strategic'}.yaml"
        before = files[name].rstrip("\n") + "\n---\n" if name in files else ""
        overlays = (
            _kubelet_overlays(rest, live) if target == KUBELET else [_overlay(target, rest, live)]
        )
        result[name] = before + yamlio.dump(*overlays)
    return result


def _appended(edit: Difference) -> list[str]:
    old, new = flag_values(edit.old), flag_values(edit.new)
    return new[len(old) :] if new[: len(old)] == old else []


def _flag_steps(target: str, edits: Sequence[Difference]) -> list[Document]:
    # A JSON patch cannot pick a container by name, so it checks that it has the right one.
    first = "/spec/containers/0"
    return [
        {"op": "test", "path": f"{first}/name", "value": target},
        *(
            {"op": "add", "path": f"{first}/command/-", "value": f"{edit.path[-1]}={value}"}
            for edit in edits
            for value in _appended(edit)
        ),
    ]


def _kubelet_overlays(edits: Sequence[Difference], live: Document) -> list[Document]:
    """Merge patches that keep an absent map apart from an empty one.

    Merging `{}` empties nothing, and removing each entry leaves `{}` behind.
    """
    patch = _overlay(KUBELET, edits, live)
    patch |= {name: None for name in EMPTY_VALUES if name in patch and live.get(name) is None}
    cleared = {name: None for name, value in patch.items() if value == {}}
    return [cleared, patch] if cleared else [patch]


def _overlay(target: str, edits: Sequence[Difference], live: Document) -> Document:
    patch: Document = {}
    if any(edit.path[:2] == ("spec", "containers") for edit in edits):
        # Patched containers move to the front, where kubeadm expects the component's own.
        patch["spec"] = {"containers": [{"name": target}]}
    for edit in edits:
        _write(patch, edit.path, edit.new, live)
    return patch


def _write(patch: Document, path: Path, new: Any, live: Document) -> None:
    key, rest = path[0], path[1:]
    if "image" in live and key in _COMMAND_LINE:
        patch |= {name: live.get(name) for name in ("command", "args")}
    elif key == "hostAliases" and new:
        patch[key] = [*new, {"$patch": "replace"}]
    elif not rest:
        patch[key] = new
    elif key in ("image", "tolerations"):  # Kubernetes replaces these whole.
        patch[key] = live.get(key)
    elif key in _MERGE_KEYS:
        _write_entry(patch.setdefault(key, []), path, new, live.get(key) or [])
    else:
        _write(patch.setdefault(key, {}), rest, new, live.get(key) or {})


def _write_entry(entries: list[Document], path: Path, new: Any, live: list[Document]) -> None:
    field = _MERGE_KEYS[path[0]]
    name = int(path[1].partition("/")[0]) if path[0] == "ports" else path[1]
    if len(path) == 2:
        entries.append(new or {field: name, "$patch": "delete"})
        return
    if not any(entry[field] == name for entry in entries):
        entries.append({field: name})
    entry, source = (next(e for e in each if e[field] == name) for each in (entries, live))
    _write(entry, path[2:], new, source)
