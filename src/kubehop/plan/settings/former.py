"""The settings that the nodes still run after somebody has edited a ConfigMap.

The history records them as the old settings of a roll-out, so that a rollback stores them again.
Otherwise a node that joins would get the setting that was rolled back.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from kubehop.config.convert import SECTION_OF, SECTIONS
from kubehop.config.settings import Settings, assign, lookup, unset
from kubehop.diff.compare import pod_spec
from kubehop.diff.merge import apply_edits
from kubehop.diff.shapes.container import flag_values
from kubehop.diff.shapes.shape import overlap
from kubehop.errors import InputError
from kubehop.model.cluster.snapshot import Render, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.value import Document, to_json
from kubehop.plan.edits.find import Key, Tracked, read_render, rendered
from kubehop.plan.settings.places import is_under, keys_in_pod, names, settings_in
from kubehop.plan.settings.unfinished import settings_before

Pending = Mapping[Key, Sequence[Difference]]
_Values = list[tuple[str, object]]
"""Each with the name of its node."""
_Addresses = Mapping[str, str | None]
_REGISTRY = "imageRepository"


def former_settings(
    snapshot: Snapshot, tracked: Mapping[Key, Tracked], pending: Pending, bare: Render
) -> Settings:
    """Give each pending setting that no node runs yet the value that most nodes have.

    If a node runs the stored value, the others differ by hand edits, and a rollback restores those.
    """
    stored = settings_before(snapshot)
    addresses = {node.name: node.address for node in snapshot.nodes}
    kubelet = apply_edits(stored.kubelet, _of_kubelets(tracked, pending, addresses))
    former = replace(stored, kubelet=kubelet)
    pods = {place: each for place, each in tracked.items() if each.target in STATIC_PODS}
    keys = {
        key
        for place, each in pods.items()
        for edit in pending.get(place, ())
        for key in keys_in_pod(each.target, edit, each.live)
    }
    for key in sorted(keys):
        values = _values_in_pods(key, pods, bare)
        shared = _shared(values, addresses)
        # A node's own volume or variable is an edit inside the stored one, which must then stay.
        is_whole = ".extraArgs." in key or key == _REGISTRY
        if values and (is_whole or all(value == shared for _, value in values)):
            former = _with_value(former, key, shared)
    return former


def pending_kubelet_fields(pending: Pending) -> set[str]:
    """Name the top-level fields of the kubelets' config in which something is pending."""
    return {e.path[0] for (_, target), edits in pending.items() if target == KUBELET for e in edits}


def _with_value(settings: Settings, key: str, value: object) -> Settings:
    """Set the key, or unset it for None.

    A value that `config set` does not take, such as an emptyDir volume, stays a hand edit.
    """
    if value is None:
        return settings if lookup(settings, key) is None else unset(settings, [key])
    if isinstance(value, str | list):
        texts = flag_values(value)
    else:
        texts = [to_json(value).decode()] if ".extraVolumes." in key else []
    try:
        return assign(settings, [f"{key}={text}" for text in texts])
    except InputError:
        return settings


def _of_kubelets(
    tracked: Mapping[Key, Tracked], pending: Pending, addresses: _Addresses
) -> Iterator[Difference]:
    """Yield the former value of each place, in a pending field, at which all kubelets differ."""
    kubelets = {node: each for (node, target), each in tracked.items() if target == KUBELET}
    fields = pending_kubelet_fields(pending)
    paths = {edit.path for each in kubelets.values() for edit in each.edits}
    for path in sorted(path for path in paths if path[0] in fields):
        edits = {
            node: next((edit for edit in each.edits if edit.path == path), None)
            for node, each in kubelets.items()
            if not any(overlap(patched.path, path) for patched in each.patched)
        }
        if edits and all(edits.values()):
            values = [(node, edit.new) for node, edit in edits.items() if edit]
            yield Difference(path, "", None, _shared(values, addresses))


def _values_in_pods(key: str, pods: Mapping[Key, Tracked], bare: Render) -> _Values:
    """List what the key is in each pod that it reaches, with None for kubeadm's default.

    The list is empty if one of them runs the stored value.
    """
    values: _Values = []
    for (node, part), each in pods.items():
        reaches = part != ETCD if key == _REGISTRY else is_under(key, [SECTIONS[SECTION_OF[part]]])
        is_patched = any(names([key], part, edit, each.base) for edit in each.patched)
        if reaches and not is_patched and (texts := rendered(bare, node, part)):
            live, stored, default = (
                _settings(part, pod).get(key)
                for pod in (each.live, each.base, read_render(part, texts.patched))
            )
            if live == stored:
                return []
            values.append((node, None if live == default else live))
    return values


def _settings(part: str, pod: Document) -> dict[str, object]:
    image = pod_spec(pod)[1].get("containers", {}).get(part, {}).get("image", {})
    registry = image.get("repository", "").rpartition("/")[0]
    return settings_in(part, pod) | {_REGISTRY: registry or None}


def _shared(values: _Values, addresses: _Addresses) -> object:
    """Return the value of more than half, or None. One with its node's address suits no other."""
    general = [v for node, v in values if not ((own := addresses[node]) and own in repr(v))]
    counts = Counter(map(repr, general))
    return next((value for value in general if counts[repr(value)] * 2 > len(values)), None)
