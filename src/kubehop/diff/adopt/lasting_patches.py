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
    """Return the field of the component's own container that an edit is in, such as `flags`."""
    inside = edit.path[:3] == ("spec", "containers", target) and len(edit.path) > 3
    return edit.path[3] if inside else None


def obstacle(target: str, edit: Difference) -> str | None:
    """Say why no lasting patch can hold the edit. None if one can."""
    part = own_part(target, edit)
    if part == "image":
        return "A patch would keep this image in every upgrade. For a mirror, set imageRepository."
    if part in ("command", "arguments") or edit.path == ("spec", "containers", target):
        return "A patch would keep this whole command in every upgrade."
    if part == "flags" and edit.new is None:
        return "kubeadm cannot remove a flag. If it comes from extraArgs, unset it there."
    if part == "flags" and not _appended(edit):
        return "A patch can add a flag, but cannot change one."
    return None


def patches_that_set(target: str, edit: Difference, files: Mapping[str, str]) -> list[str]:
    """List the patch files that may set what the edit changes. In doubt, a file is listed."""
    key = "image" if own_part(target, edit) == "image" else edit.path[-1]
    mention = rf"(?<![\w-]){re.escape(key)}(?![\w-])"
    rewrite = r"""\bcommand["']?:|/command(?!/-)"""
    is_flag = own_part(target, edit) == "flags"
    names = []
    for name, text in sorted(files.items()):
        if not name.startswith(target) or not name.endswith((".yaml", ".json")):
            continue
        names_the_field = edit.old is not None and re.search(mention, text)
        rewrites_the_command = is_flag and not is_ours(name) and re.search(rewrite, text)
        if names_the_field or rewrites_the_command:
            names.append(name)
    return names


def is_ours(name: str) -> bool:
    """Whether kubehop wrote the patch file of that name."""
    return "-kubehop+" in name


def patch_name(target: str, edit: Difference) -> str:
    """Return the name of the patch file in which kubehop stores that edit."""
    if own_part(target, edit) == "flags":
        return f"{target}-kubehop+json.json"
    return f"{target}-kubehop+{'merge' if target == KUBELET else 'strategic'}.yaml"


def with_patches(
    files: Mapping[str, str], target: str, edits: Sequence[Difference], live: Document
) -> dict[str, str]:
    """Return the node's patch files, with the edits added after what they already hold."""
    result = dict(files)
    flags = [edit for edit in edits if own_part(target, edit) == "flags"]
    if flags:
        name = patch_name(target, flags[0])
        earlier = [step for patch in yamlio.load_all(files.get(name, ""), name) for step in patch]
        result[name] = json.dumps(earlier + _flag_steps(target, flags), indent=2) + "\n"
    if rest := [edit for edit in edits if edit not in flags]:
        name = patch_name(target, rest[0])
        before = files[name].rstrip("\n") + "\n---\n" if name in files else ""
        overlays = (
            _kubelet_overlays(rest, live) if target == KUBELET else [_overlay(target, rest, live)]
        )
        text = yamlio.dump(*overlays)
        # A run that was interrupted may have written it already.
        if not f"---\n{before}".endswith(f"---\n{text}---\n"):
            result[name] = before + text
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
    """Return merge patches that keep an absent map apart from an empty one.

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
    entry = next(each for each in entries if each[field] == name)
    source = next(each for each in live if each[field] == name)
    _write(entry, path[2:], new, source)
