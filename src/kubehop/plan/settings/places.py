"""Which key of `kubehop config` names a place in a manifest, an addon or a kubelet's config."""

from collections.abc import Iterable

from kubehop.config.convert import SECTION_OF, SECTIONS
from kubehop.config.keys import Key
from kubehop.config.schema import schema
from kubehop.diff.compare import pod_spec
from kubehop.diff.shapes.shape import Path, overlap
from kubehop.model import layout
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET
from kubehop.model.value import Document

_IMAGE_SECTIONS = {ETCD: "etcd.local", layout.COREDNS: "dns"}


def is_under(key: str, keys: Iterable[str]) -> bool:
    """Whether the key is one of those, or lies inside one."""
    return any(key == each or key.startswith(f"{each}.") for each in keys)


def kubelet_paths(keys: Iterable[str]) -> list[Path]:
    """Return the path in a kubelet's config of each key that starts with `kubelet.`."""
    root = schema("KubeletConfiguration", "v1beta1")
    fields = (key.partition(".") for key in keys)
    return [Key.parse(field, root).path for section, _, field in fields if section == "kubelet"]


def names(keys: Iterable[str], target: str, edit: Difference, live: Document) -> bool:
    """Whether one of the keys stands for the place of that hand edit.

    A whole list, such as `apiServer.extraArgs`, stands for no flag that it does not hold.
    """
    if target == KUBELET:
        return any(overlap(edit.path, path) for path in kubelet_paths(keys))
    return not keys_in_pod(target, edit, live).isdisjoint(keys)


def settings_in(part: str, pod: Document) -> dict[str, object]:
    """Return each flag, variable and host volume of a static pod, by its settings key."""
    section, spec = SECTIONS[SECTION_OF[part]], pod_spec(pod)[1]
    container = spec.get("containers", {}).get(part, {})
    values: dict[str, object] = {}
    for flag, value in container.get("flags", {}).items():
        values[f"{section}.extraArgs.{flag.lstrip('-')}"] = value
    for name, variable in container.get("env", {}).items():
        source = variable.get("valueFrom")
        value = {"valueFrom": source} if source else variable.get("value", "")
        values[f"{section}.extraEnvs.{name}"] = value
    for path, mount in container.get("volumeMounts", {}).items():
        host = spec.get("volumes", {}).get(mount.get("name"), {}).get("hostPath", {})
        fields = {"hostPath": host.get("path"), "mountPath": path, "pathType": host.get("type")}
        fields["readOnly"] = mount.get("readOnly")
        volume = {field: value for field, value in fields.items() if value}
        values[f"{section}.extraVolumes.{mount.get('name')}"] = volume
    return values


def keys_in_pod(target: str, edit: Difference, live: Document) -> set[str]:
    """Return the keys that stand for the place of a hand edit in a pod."""
    top, spec = pod_spec(live)
    own = target.rpartition("/")[2]
    section = SECTIONS[SECTION_OF[target]] if target in SECTION_OF else None
    match edit.path[len(top) :]:
        case ("containers", name, "image", field) if name == own:
            key = f"image{field.capitalize()}"
            return {key, f"{_IMAGE_SECTIONS[target]}.{key}"} if target in _IMAGE_SECTIONS else {key}
        case ("containers", name, "flags", flag) if section and name == own:
            return {f"{section}.extraArgs.{flag.lstrip('-')}"}
        case ("containers", name, "env", variable, *_) if section and name == own:
            return {f"{section}.extraEnvs.{variable}"}
        case ("containers", name, "volumeMounts", path, *_) if section and name == own:
            live_mount = spec["containers"][own].get("volumeMounts", {}).get(path)
            mounts = (each for each in (live_mount, edit.old, edit.new) if isinstance(each, dict))
            return {f"{section}.extraVolumes.{mount.get('name')}" for mount in mounts}
        case ("volumes", volume, *_) if section:
            return {f"{section}.extraVolumes.{volume}"}
    return set()
