"""Store hand edits where kubeadm keeps them: in the shared configs, or in each node's patches."""

import re
from collections.abc import Mapping, Sequence, Set
from enum import StrEnum

from kubehop.config.convert import api_of
from kubehop.diff.adopt.lasting_patches import (
    is_ours,
    obstacle,
    own_part,
    patches_that_set,
    with_patches,
)
from kubehop.diff.adopt.shared_edits import SIDE_EFFECTS, Setting, kubelet_settings, pod_settings
from kubehop.diff.merge import apply_edits, holds
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.value import Document, Value

_SOCKET = ("containerRuntimeEndpoint",)


class Place(StrEnum):
    SHARED = "shared"
    PATCH = "patch"
    UNSTORABLE = "unstorable"


class Destination(Value, frozen=True):
    node: str
    target: str
    edit: Difference
    place: Place
    reason: str = ""
    """Why it is unstorable."""


class Adoption(Value, frozen=True):
    cluster_configuration: Document
    kubelet_configuration: Document
    patches: dict[str, dict[str, str]]
    """For each node, the text of every patch file by name, those that it had included."""
    placements: tuple[Destination, ...]


def adopt(
    cluster_configuration: Document,
    kubelet_configuration: Document,
    *,
    edits: Mapping[str, Mapping[str, Sequence[Difference]]],
    live: Mapping[str, Mapping[str, Document]],
    identities: Mapping[str, Set[str]],
    patches: Mapping[str, Mapping[str, str]],
    kubelet_patches: bool,
) -> Adoption:
    """Afterwards kubeadm renders what is live, but for the edits that are placed as unstorable.

    `edits` and `live` go by node and then by patch target, and list every file even if it has no
    edits. `identities` holds each node's own names and addresses. `patches` holds the patch files
    that the edits were found against, from the user or from an earlier adoption.
    `kubelet_patches` says whether this kubeadm can patch the kubelet's configuration.
    """
    own = {word for words in identities.values() for word in words if word}
    files = {node: dict(patches.get(node, {})) for node in edits}
    placements: list[Destination] = []
    for target in sorted({target for targets in edits.values() for target in targets}):
        made = {node: targets[target] for node, targets in edits.items() if target in targets}
        documents = [live[node][target] for node in made]
        shared, others = _sort_out(target, made, documents, own, files)
        if target == KUBELET:
            settings = list(kubelet_settings(shared))
            kubelet_configuration = _with(kubelet_configuration, settings)
        else:
            api = api_of(cluster_configuration)
            settings = pod_settings(target, shared, others, documents[0], api)
            cluster_configuration = _with(cluster_configuration, settings)
        stored = {edit.path for setting in settings for edit in setting.edits}
        for node, own_edits in made.items():
            placed = [
                Destination(node, target, edit, Place.SHARED)
                if edit.path in stored
                else _place(node, target, edit, files[node], kubelet_patches)
                for edit in own_edits
            ]
            patched = [each.edit for each in placed if each.place is Place.PATCH]
            files[node] = with_patches(files[node], target, patched, live[node][target])
            placements += placed
    return Adoption(cluster_configuration, kubelet_configuration, files, tuple(placements))


def _sort_out(
    target: str,
    made: Mapping[str, Sequence[Difference]],
    documents: Sequence[Document],
    own: Set[str],
    files: Mapping[str, Mapping[str, str]],
) -> tuple[list[Difference], list[Difference]]:
    """The edits that are fit to share, each once, and all the others."""
    first, *_ = made.values()
    shared = [
        edit
        for edit in first
        if all(any(edit.path == other.path for other in each) for each in made.values())
        and all(holds(document, edit) for document in documents)
        and not any(patches_that_set(target, edit, files[node]) for node in made)
        and not _names_a_node(edit, own)
        and edit.path != _SOCKET
    ]
    paths = {edit.path for edit in shared}
    return shared, [edit for each in made.values() for edit in each if edit.path not in paths]


def _names_a_node(edit: Difference, own: Set[str]) -> bool:
    text = str(edit.new).lower()
    found = (word.lower() for word in own if word.lower() in text)
    return any(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) for word in found)


def _with(configuration: Document, settings: Sequence[Setting]) -> Document:
    changes = (Difference(setting.path, "", None, setting.value) for setting in settings)
    return apply_edits(configuration, changes)


def _place(
    node: str, target: str, edit: Difference, files: Mapping[str, str], kubelet_patches: bool
) -> Destination:
    reason = _why_unstorable(target, edit, files, kubelet_patches)
    return Destination(
        node, target, edit, Place.UNSTORABLE if reason else Place.PATCH, reason or ""
    )


def _why_unstorable(
    target: str, edit: Difference, files: Mapping[str, str], kubelet_patches: bool
) -> str | None:
    if edit.path == _SOCKET:
        return "kubeadm takes the socket from the node's registration."
    if target == KUBELET and not kubelet_patches:
        return "It cannot be shared, and kubeadm before 1.25 cannot patch the kubelet."
    reason = obstacle(target, edit)
    for name in patches_that_set(target, edit, files):
        # Patches apply in the order of their names, and the last one wins.
        if reason or (not is_ours(name) and name > f"{target}-kubehop"):
            return f"The patch {name} sets it. Change it there."
    flag = edit.path[-1] if own_part(target, edit) == "flags" else ""
    if flag == "--authorization-config":
        return "Alone in a patch it would stand beside --authorization-mode, which is an error."
    if reason and edit.new is not None and (effect := SIDE_EFFECTS.get((target, flag))):
        return f"{reason} In extraArgs it {effect}."
    return reason
