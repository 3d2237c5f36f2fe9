"""The stored settings, their history, and the way back through it."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubehop.config.settings import Settings, changes
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.errors import InputError, RefusedError
from kubehop.model import layout
from kubehop.model.difference import Difference
from kubehop.model.records import read_record
from kubehop.model.snapshot import Snapshot, parsed
from kubehop.model.steps import Update
from kubehop.model.value import Document, Value, to_json
from kubehop.plan.ownership import addons_of

KEPT = 20
_ENTRY = "history.json"
_MAX_BYTES = 900_000  # A ConfigMap holds 1 MiB.


class Revision(Value, frozen=True):
    number: int
    at: str
    by: str
    title: str
    selector: str
    old: Settings
    new: Settings
    replaced: dict[str, dict[str, str]]
    """By node and path, the digest of what a sent file replaced. Contents stay on the nodes."""
    on_nodes: dict[str, tuple[Difference, ...]] = {}  # noqa: RUF012 (msgspec copies the default)
    """With a selector, what changed in each node's kubelet config."""


class History(Value, frozen=True):
    revisions: tuple[Revision, ...] = ()
    begun: Revision | None = None
    """Stored before the first step. A rerun finds part of the old values gone."""
    format: int = 1


def settings_of(snapshot: Snapshot) -> Settings:
    """Without the settings of addons that are not kubeadm's."""
    managed = {name for name, addon in addons_of(snapshot).items() if addon.state == "managed"}
    proxy = (
        snapshot.data(layout.PROXY_CONFIG).get("config.conf") if "kube-proxy" in managed else None
    )
    return Settings(
        snapshot.cluster_configuration,
        snapshot.kubelet_configuration,
        parsed(proxy, layout.PROXY_CONFIG, "KubeProxyConfiguration") if proxy else None,
        snapshot.data(layout.COREFILE).get("Corefile") if "coredns" in managed else None,
    )


def history_of(snapshot: Snapshot) -> tuple[Revision, ...]:
    return _stored(snapshot).revisions


def unfinished(snapshot: Snapshot) -> Revision | None:
    return _stored(snapshot).begun


def resumed(snapshot: Snapshot, fresh: Revision) -> Revision | None:
    """The unfinished change, if `fresh` is what is left of it."""
    begun = unfinished(snapshot)
    if not begun or _asked(begun) != _asked(fresh):
        return None
    if not fresh.selector:
        return None if changes(begun.new, fresh.new) else begun
    left = ((node, change) for node, each in fresh.on_nodes.items() for change in each)
    return begun if all(change in begun.on_nodes.get(node, ()) for node, change in left) else None


def begin(snapshot: Snapshot, revision: Revision) -> Update:
    return _store(snapshot, History(history_of(snapshot), begun=revision))


def record(snapshot: Snapshot, revision: Revision) -> Update:
    revisions = (*history_of(snapshot), revision)[-KEPT:]
    while len(to_json(History(revisions))) > _MAX_BYTES and len(revisions) > 1:
        revisions = revisions[1:]
    return _store(snapshot, History(revisions))


def since(history: Sequence[Revision], number: int | None) -> list[Revision]:
    """The changes after that revision, newest first. None stands for the one before the last."""
    if not history:
        raise RefusedError("No change is recorded, so there is nothing to roll back.")
    oldest, newest = history[0].number - 1, history[-1].number
    number = newest - 1 if number is None else number
    if not oldest <= number <= newest:
        raise InputError(f"There is no revision {number}. Choose from {oldest} to {newest}.")
    later = [revision for revision in reversed(history) if revision.number > number]
    if len({revision.selector for revision in later}) > 1:
        raise RefusedError(
            f"The changes after revision {number} were made on different nodes. "
            "Set the values that you want with `config set`."
        )
    return later


def undoing(revisions: Sequence[Revision]) -> Callable[[Settings], Settings]:
    """By their differences alone, so that an upgrade made since then stays."""

    def back(now: Document, new: Document | None, old: Document | None) -> Document:
        return apply_edits(now, compare(new, old)) if new and old else now

    def edit(now: Settings) -> Settings:
        for each in revisions:
            old, new = each.old, each.new
            changed = now.corefile is not None and old.corefile != new.corefile
            now = Settings(
                back(now.cluster, new.cluster, old.cluster),
                back(now.kubelet, new.kubelet, old.kubelet),
                now.kube_proxy and back(now.kube_proxy, new.kube_proxy, old.kube_proxy),
                old.corefile if changed else now.corefile,
            )
        return now

    return edit


def undoing_on_nodes(revisions: Sequence[Revision]) -> dict[str, list[Difference]]:
    """By node, the edits that take its kubelet config back."""
    edits: dict[str, list[Difference]] = {}
    for node, made in (each for revision in revisions for each in revision.on_nodes.items()):
        edits.setdefault(node, []).extend(replace(c, old=c.new, new=c.old) for c in made)
    return edits


def _asked(revision: Revision) -> tuple[str, str, set[str]]:
    sent = {path for digests in revision.replaced.values() for path in digests}
    return revision.title, revision.selector, sent


def _stored(snapshot: Snapshot) -> History:
    text = snapshot.data(layout.HISTORY).get(_ENTRY)
    return read_record(text, History, layout.HISTORY) if text else History()


def _store(snapshot: Snapshot, history: History) -> Update:
    before = snapshot.objects.get(layout.HISTORY, {})
    metadata = {"name": layout.HISTORY.partition("/")[2], "namespace": "kube-system"}
    empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    data = {_ENTRY: to_json(history).decode()}
    return Update(layout.HISTORY, before, (before or empty) | {"data": data})
