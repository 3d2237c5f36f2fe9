"""Find hand edits: what a live file or object has that its release's kubeadm would not write."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from dataclasses import replace as replace_field
from functools import lru_cache

from msgspec.structs import replace

from kubehop.config.convert import SECTION_OF, extra_args
from kubehop.diff.compare import compare
from kubehop.diff.merge import holds
from kubehop.diff.pods import release_of, tag_path
from kubehop.diff.redact import redact_difference
from kubehop.errors import InputError, RefusedError
from kubehop.facts.versions import likely_writers, stored_version, without_workers
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Render, Rendered, Snapshot, parsed
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Addon, Edit
from kubehop.model.planning.request import Request
from kubehop.model.value import Document
from kubehop.model.version import Version

CLUSTER = ""
"""Stands for the node of an API object."""
Key = tuple[str, str]
"""A node and a target."""

ADDON_OBJECTS = {
    "coredns": (layout.COREDNS_ROLE, layout.COREFILE, layout.COREDNS),
    "kube-proxy": (layout.PROXY,),
}
SOCKET = "containerRuntimeEndpoint"
_KINDS = {
    KUBELET: "KubeletConfiguration",
    layout.COREDNS: "Deployment",
    layout.PROXY: "DaemonSet",
    layout.COREDNS_ROLE: "ClusterRole",
    **dict.fromkeys(STATIC_PODS, "Pod"),
}
# Joining, scaling and restarting leave these, so they do not count as hand edits.
_NOT_EDITS = {
    ETCD: ("--initial-cluster", "--initial-cluster-state"),
    KUBELET: (SOCKET,),
    layout.COREDNS: ("replicas", "kubectl.kubernetes.io/restartedAt", layout.CONFIG_STAMP),
    layout.PROXY: ("kubectl.kubernetes.io/restartedAt", layout.CONFIG_STAMP),
    layout.COREFILE: ("Corefile-backup", layout.CONFIG_STAMP),
}


@dataclass(frozen=True)
class Tracked:
    """A live document, compared with what kubeadm writes for it."""

    target: str
    live: Document
    writer: Version
    """The release whose kubeadm wrote it."""
    base: Document
    """What that kubeadm writes, with the patches."""
    edits: tuple[Difference, ...]
    traces: tuple[Difference, ...]
    """Differences that programs left, such as a replica count. They are carried like edits."""
    unapplied: tuple[Difference, ...]
    """Where `--patches` asks for something that is not live yet."""
    patched: tuple[Difference, ...] = ()
    """What patches did to the base."""
    unfinished: tuple[Difference, ...] = ()
    """What an unfinished change of settings has left. It is no edit."""


def track(snapshot: Snapshot, addons: Mapping[str, Addon]) -> dict[Key, Tracked]:
    """Compare each manifest, kubelet config and managed addon with what kubeadm writes."""
    tracked, control_plane = {}, without_workers(snapshot)
    for node, target in subjects(snapshot, addons):
        name = node.name if node else CLUSTER
        candidates = []
        for writer in dict.fromkeys(likely_writers(control_plane, node, target)):
            texts = rendered(snapshot.renders.get(writer), name, target)
            if texts and node:
                candidates.append(_of_file(target, writer, texts, node))
            elif texts:
                candidates.append(_compared(target, snapshot.objects[target], writer, texts))
        if candidates:
            best = min(candidates, key=_distance)
            if snapshot.unfinished:
                best = _without_unfinished(control_plane, name, best)
            tracked[name, target] = best
        elif target != ETCD:  # Beside an external etcd, a manifest of that name is not kubeadm's.
            subject = f"{target} on {name}" if name else target
            raise RefusedError(
                f"The snapshot does not hold what kubeadm writes for {subject}. "
                "Take the snapshot again, with the same options."
            )
    return tracked


def subjects(snapshot: Snapshot, addons: Mapping[str, Addon]) -> Iterator[tuple[Node | None, str]]:
    """Yield each file and addon object that can have hand edits. An object has no node."""
    for node in snapshot.nodes:
        for target in (*(STATIC_PODS if node.control_plane else ()), KUBELET):
            if node.document(target):
                yield node, target
    for name, addon in addons.items():
        if addon.state == "managed":
            yield from ((None, key) for key in ADDON_OBJECTS[name] if key in snapshot.objects)


def rendered(render: Render | None, node: str, target: str) -> Rendered | None:
    """Look up what a kubeadm wrote for a node's file, or for an object if `node` is CLUSTER."""
    if not render:
        return None
    return (render.files.get(node, {}) if node else render.objects).get(target)


def read_render(target: str, text: str) -> Document:
    return parsed(text, f"kubeadm's {target}", _KINDS.get(target, "ConfigMap"))


def is_tag(document: Document, target: str, difference: Difference) -> bool:
    """Whether the difference is in the tag of the component's own image."""
    return difference.path == tag_path(document, target.rpartition("/")[2])


def edit_id(target: str, edit: Difference) -> str:
    """Return the ID that `--drop-edit` takes.

    It is equal for equal edits on any node, at any release, and in a redacted snapshot.
    """
    shown = redact_difference(edit)
    identity = json.dumps([target, shown.path, shown.new], sort_keys=True, default=str)
    return hashlib.sha256(identity.encode()).hexdigest()[:8]


def list_edits(snapshot: Snapshot, tracked: Mapping[Key, Tracked]) -> list[Edit]:
    """List each edit once, with the nodes that have it."""
    by_id: dict[str, Edit] = {}
    nodes: dict[str, list[str]] = {}
    for (node, target), each in tracked.items():
        for edit in each.edits:
            ident = edit_id(target, edit)
            nodes.setdefault(ident, []).extend(filter(None, [node]))
            if ident not in by_id:
                shown = redact_difference(edit)
                stored = _is_stored(snapshot, target, edit)
                by_id[ident] = Edit(
                    ident, target, (), shown.label, shown.old, shown.new, stored, path=shown.path
                )
    return [replace(edit, nodes=tuple(nodes[ident])) for ident, edit in by_id.items()]


def list_patched(snapshot: Snapshot, tracked: Mapping[Key, Tracked]) -> list[Edit]:
    """List what patches set, under the IDs that it would have as hand edits."""
    return list_edits(
        snapshot, {key: replace_field(t, edits=t.patched) for key, t in tracked.items()}
    )


def unknown_edits(request: Request, edits: Iterable[Edit]) -> list[Finding]:
    """Warn of each `--drop-edit` that names no edit.

    It is no error, so that the same command can run again once the edit is gone.
    """
    known = {edit.id for edit in edits}
    fix = "`kubehop drift` lists the IDs. `drift --adopt --drop-edit` takes one out of a patch."
    return [
        checks.UNKNOWN_EDIT.warning(ident, "No hand edit has this ID.", fix)
        for ident in request.drop_edits
        if ident not in known
    ]


def recorded_patches(node: Node) -> dict[str, str]:
    """Return the patch files that `drift --adopt` left on the node."""
    files = node.machine.files if node.machine else {}
    named = (re.fullmatch(rf"{layout.PATCHES}/([\w+~.-]+)", path) for path in files)
    return {match[1]: files[match[0]].text for match in named if match}


@lru_cache(maxsize=512)
def _of_text(target: str, text: str, writer: Version, texts: Rendered) -> Tracked:
    return _compared(target, read_render(target, text), writer, texts)


def _of_file(target: str, writer: Version, texts: Rendered, node: Node) -> Tracked:
    path = node.path_of(target)
    try:
        return _of_text(target, node.text(path) or "", writer, texts)
    except InputError as error:
        raise InputError(f"{node.name}:{path}: {error}") from None


def _without_unfinished(snapshot: Snapshot, node: str, tracked: Tracked) -> Tracked:
    """Take out of the edits what the settings of an unfinished change account for."""
    target = tracked.target
    stored = rendered(snapshot.renders.get(stored_version(snapshot)), node, target)
    others = {rendered(render, node, target) for render in snapshot.unfinished} - {stored}
    documents = [read_render(target, texts.patched) for texts in others if texts]
    if not stored or not documents:
        return tracked
    stock = read_render(target, stored.patched)
    unfinished = tuple(
        difference
        for difference in compare(tracked.base, tracked.live)
        if not holds(stock, difference) and any(holds(each, difference) for each in documents)
    )
    return replace_field(
        tracked,
        edits=tuple(edit for edit in tracked.edits if edit not in unfinished),
        traces=(*tracked.traces, *(edit for edit in tracked.edits if edit in unfinished)),
        unfinished=unfinished,
    )


def _compared(target: str, live: Document, writer: Version, texts: Rendered) -> Tracked:
    plain, base = read_render(target, texts.plain), read_render(target, texts.patched)
    edits, traces, unapplied = [], [], []
    for difference in compare(base, live):
        if difference.path[-1] in _NOT_EDITS.get(target, ()) or was_configured(live):
            traces.append(difference)
        elif texts.plain != texts.patched and holds(plain, difference):
            unapplied.append(difference)
        elif not (is_tag(live, target, difference) and _lags(difference)):
            edits.append(difference)
    bare = texts.bare or texts.plain
    patched = compare(read_render(target, bare), base) if bare != texts.patched else ()
    return Tracked(
        target, live, writer, base, tuple(edits), tuple(traces), tuple(unapplied), tuple(patched)
    )


def stamp_of(config_map: Document) -> str:
    """Return the digest that `kubehop config` leaves on a ConfigMap and on its pods."""
    data = json.dumps(config_map.get("data"), sort_keys=True)
    return hashlib.sha256(data.encode()).hexdigest()[:12]


def was_configured(live: Document) -> bool:
    """Whether this is a ConfigMap just as `kubehop config` left it."""
    annotations = (live.get("metadata") or {}).get("annotations") or {}
    return "data" in live and annotations.get(layout.CONFIG_STAMP) == stamp_of(live)


def _lags(tag: Difference) -> bool:
    """Whether the image is older than kubeadm's. That is a pending upgrade, not an edit."""
    stock, live = release_of(tag.old), release_of(tag.new)
    return bool(stock and live and live < stock)


def _distance(tracked: Tracked) -> int:
    return len(compare(tracked.base, tracked.live)) if tracked.target != KUBELET else 0


def _is_stored(snapshot: Snapshot, target: str, edit: Difference) -> bool:
    if target not in SECTION_OF or edit.path[-2:-1] != ("flags",):
        return False
    return edit.path[-1][2:] in extra_args(snapshot.cluster_configuration, SECTION_OF[target])
