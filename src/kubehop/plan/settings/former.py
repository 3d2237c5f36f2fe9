"""The settings that the nodes still run after somebody has edited a ConfigMap.

The history records them as the old settings of a roll-out, so that a rollback stores them again.
Otherwise a node that joins would get the setting that was rolled back.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from kubehop.config.settings import Settings, assign, lookup, unset
from kubehop.diff.compare import pod_spec
from kubehop.diff.merge import apply_edits
from kubehop.diff.shapes.container import flag_values
from kubehop.diff.shapes.shape import overlap
from kubehop.errors import InputError
from kubehop.model.cluster.snapshot import Render
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.value import Document, to_json
from kubehop.plan.edits.find import Key, Tracked, read_render, rendered
from kubehop.plan.settings.places import keys_in_pod, names, settings_in

Pending = Mapping[Key, Sequence[Difference]]


def former_settings(
    stored: Settings, tracked: Mapping[Key, Tracked], pending: Pending, bare: Render
) -> Settings:
    """Give each pending setting that no node runs yet the most common value on the nodes.

    If a node runs the stored value, the others differ by hand edits, and a rollback restores those.
    """
    former = replace(stored, kubelet=apply_edits(stored.kubelet, _of_kubelets(tracked, pending)))
    for key, value in _of_static_pods(tracked, pending, bare):
        former = _with_value(former, key, value)
    return former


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


def _of_kubelets(tracked: Mapping[Key, Tracked], pending: Pending) -> Iterator[Difference]:
    kubelets = {key: each for key, each in tracked.items() if each.target == KUBELET}
    for path in dict.fromkeys(edit.path for key in kubelets for edit in pending.get(key, ())):
        edits = [
            next((edit for edit in each.edits if edit.path == path), None)
            for each in kubelets.values()
            if not any(overlap(patched.path, path) for patched in each.patched)
        ]
        if edits and all(edits):
            value = _most_common([edit.new for edit in edits if edit])
            yield Difference(path, "", None, value)


def _of_static_pods(
    tracked: Mapping[Key, Tracked], pending: Pending, bare: Render
) -> Iterator[tuple[str, object]]:
    """Yield each key with its former value. That is None where the nodes run kubeadm's default."""
    pods = {key: each for key, each in tracked.items() if each.target in STATIC_PODS}
    keys = {
        (each.target, key)
        for place, each in pods.items()
        for edit in pending.get(place, ())
        for key in keys_in_pod(each.target, edit, each.live)
    }
    for part, key in sorted(keys):
        values, is_running = [], False
        for (node, target), each in pods.items():
            texts = rendered(bare, node, target)
            is_patched = any(names([key], target, edit, each.base) for edit in each.patched)
            if target == part and texts and not is_patched:
                live, stored, default = (
                    _settings(part, pod).get(key)
                    for pod in (each.live, each.base, read_render(part, texts.patched))
                )
                is_running |= live == stored
                values.append(None if live == default else live)
        if values and not is_running:
            yield key, _most_common(values)


def _settings(part: str, pod: Document) -> dict[str, object]:
    if part == ETCD:  # Its image has a key of its own, which is never pending.
        return settings_in(part, pod)
    image = pod_spec(pod)[1].get("containers", {}).get(part, {}).get("image", {})
    registry = image.get("repository", "").rpartition("/")[0]
    return settings_in(part, pod) | {"imageRepository": registry or None}


def _most_common(values: Sequence[object]) -> object:
    counts = Counter(map(repr, values))
    return max(values, key=lambda value: counts[repr(value)])
