"""Which edits, made alike on every node, kubeadm's shared configuration can hold exactly.

Each function gets edits that are fit to share, and yields a setting with the edits it stands for.
"""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kubehop.config.convert import SECTION_OF, SECTIONS
from kubehop.config.empty_fields import EMPTY_VALUES
from kubehop.diff.adopt.probes import derived_host, host_paths, is_probe_flag, moves_only_the_host
from kubehop.diff.compare import pod_spec
from kubehop.diff.shapes.container import flag_values
from kubehop.diff.shapes.shape import Path
from kubehop.model.difference import Difference
from kubehop.model.value import Document

SIDE_EFFECTS = {
    ("etcd", "--advertise-client-urls"): "would also change the API server's --etcd-servers",
    ("etcd", "--data-dir"): "would move etcd's data without its volume",
    ("etcd", "--listen-metrics-urls"): "would also change the port or the scheme of the probes",
    ("kube-apiserver", "--authorization-config"): "would also remove --authorization-mode",
}
"""What a flag does in extraArgs, besides setting itself."""

_KUBEADM_FILLS_IN = {
    *("authentication", "authorization", "cgroupDriver", "clusterDNS", "clusterDomain"),
    *("healthzBindAddress", "healthzPort", "resolvConf", "staticPodPath"),
}


class Setting(NamedTuple):
    """A value for a shared config, and the hand edits that it stands for."""

    path: Path
    value: Any
    edits: Sequence[Difference]


def kubelet_settings(shared: Sequence[Difference]) -> Iterator[Setting]:
    """Yield a setting for each edit, unless kubeadm would write another value for it."""
    for edit in shared:
        refilled = edit.path[0] in _KUBEADM_FILLS_IN and edit.new in (None, "", [])
        overruled = edit.path == ("rotateCertificates",) and not edit.new
        left_out = edit.path[0] in EMPTY_VALUES and edit.new in ({}, [])
        if not (refilled or overruled or left_out):
            yield Setting(edit.path, edit.new, [edit])


def pod_settings(
    target: str, shared: Sequence[Difference], others: Sequence[Difference], pod: Document, api: str
) -> list[Setting]:
    """Return the settings of a ClusterConfiguration that stand for a static pod's shared edits.

    `others` are the edits of any node that cannot be shared, and `pod` is one live manifest.
    """
    _, spec = pod_spec(pod)
    container = spec.get("containers", {}).get(target, {})
    if target == "etcd":
        settings = list(_data_dir(shared, spec))
    else:
        settings = list(_volumes(target, shared, others, spec))
    if api == "v1beta4":
        settings += _variables(target, shared, others, container)
        settings += _authorization_config(target, shared)
    # A joining node must not get a flag without the mount that holds its file.
    stored = [edit for setting in settings for edit in setting.edits]
    unshared = [edit for edit in (*shared, *others) if edit not in stored and edit.old is None]
    mounts = _under(unshared, target, "volumeMounts")
    unshared_folders = [edit.path[-1] for edit in mounts if edit.path[-2] == "volumeMounts"]
    settings += _flags(target, shared, unshared_folders, api)
    section = SECTIONS[SECTION_OF[target]].split(".")
    return [setting._replace(path=(*section, *setting.path)) for setting in settings]


def _flags(
    target: str, shared: Sequence[Difference], unshared_folders: list[str], api: str
) -> Iterator[Setting]:
    for edit in _under(shared, target, "flags"):
        name, values = edit.path[4], flag_values(edit.new)
        lacks_mount = any(
            PurePosixPath(value).is_relative_to(folder)
            for value in values
            for folder in unshared_folders
        )
        if lacks_mount or not name.startswith("--") or not _fits_extra_args(values, api):
            continue
        path = ("extraArgs", name.removeprefix("--"))
        if is_probe_flag(target, edit):
            if moves_only_the_host(target, edit):
                yield Setting(path, edit.new, [edit, *_probes_that_follow(target, edit, shared)])
        elif (target, name) not in SIDE_EFFECTS:
            yield Setting(path, edit.new, [edit])


def _fits_extra_args(values: list[str], api: str) -> bool:
    """Whether extraArgs can hold these values of one flag, in this order.

    Before v1beta4 a flag cannot repeat, and since then kubeadm sorts its values.
    """
    if len(values) > 1:
        return api == "v1beta4" and values == sorted(values)
    return bool(values)


def _probes_that_follow(
    target: str, flag: Difference, shared: Sequence[Difference]
) -> list[Difference]:
    """Return the edits that give a probe the host which kubeadm derives from the flag anyway."""
    host, paths = derived_host(target, flag.new), host_paths(target).values()
    return [edit for edit in shared if edit.path in paths and (edit.new or None) == host]


def _authorization_config(target: str, shared: Sequence[Difference]) -> Iterator[Setting]:
    """Share --authorization-config, if the --authorization-mode that it replaces is gone too."""
    flags = {edit.path[4]: edit for edit in _under(shared, target, "flags")}
    config, mode = flags.get("--authorization-config"), flags.get("--authorization-mode")
    if config and config.new and config.old:
        yield Setting(("extraArgs", "authorization-config"), config.new, [config])
    elif config and config.new and mode and mode.new is None:
        yield Setting(("extraArgs", "authorization-config"), config.new, [config])
        yield Setting(("extraArgs", "authorization-mode"), None, [mode])


def _variables(
    target: str, shared: Sequence[Difference], others: Sequence[Difference], container: Document
) -> Iterator[Setting]:
    variables = container.get("env", {})
    if any("$(" in str(variable.get("value")) for variable in variables.values()):
        return  # kubeadm sorts them by name, and a reference must follow what it refers to.
    for name, variable in variables.items():
        edits = _under(shared, target, "env", name)
        if edits and not _under(others, target, "env", name):
            yield Setting(("extraEnvs", name), variable, edits)


def _volumes(
    target: str, shared: Sequence[Difference], others: Sequence[Difference], spec: Document
) -> Iterator[Setting]:
    for name in spec.get("volumes", {}):
        edits, entry = _of_volume(shared, target, name, spec), _extra_volume(target, name, spec)
        if edits and entry and not _of_volume(others, target, name, spec):
            yield Setting(("extraVolumes", name), entry, edits)


def _data_dir(shared: Sequence[Difference], spec: Document) -> Iterator[Setting]:
    """Share etcd's data folder, if its flag, its mount and its volume have all moved together."""
    edits = _of_volume(shared, "etcd", "etcd-data", spec)
    for flag in _under(shared, "etcd", "flags", "--data-dir"):
        rendered = {
            "name": "etcd-data",
            "hostPath": flag.new,
            "mountPath": flag.new,
            "pathType": "DirectoryOrCreate",
        }
        is_as_rendered = _extra_volume("etcd", "etcd-data", spec) == rendered
        if is_as_rendered and {edit.path[-1] for edit in edits} == {"path", flag.old, flag.new}:
            yield Setting(("dataDir",), flag.new, [flag, *edits])


def _extra_volume(target: str, name: str, spec: Document) -> Document | None:
    """Describe a volume as extraVolumes does. Only a host path, mounted once and whole, fits."""
    host = spec.get("volumes", {}).get(name, {}).get("hostPath")
    mounts = [mount for mount in _mounts(target, spec).values() if mount.get("name") == name]
    if not host or len(mounts) != 1 or mounts[0].keys() - {"name", "mountPath", "readOnly"}:
        return None
    entry: Document = mounts[0] | {"hostPath": host.get("path")}
    return entry | {"pathType": host["type"]} if "type" in host else entry


def _of_volume(
    edits: Sequence[Difference], target: str, name: str, spec: Document
) -> list[Difference]:
    def names(edit: Difference) -> list[object]:
        mounts = (edit.old, edit.new, _mounts(target, spec).get(edit.path[4]))
        return [mount.get("name") for mount in mounts if isinstance(mount, dict)]

    volume = [edit for edit in edits if edit.path[:3] == ("spec", "volumes", name)]
    return volume + [edit for edit in _under(edits, target, "volumeMounts") if name in names(edit)]


def _mounts(target: str, spec: Document) -> dict[str, Document]:
    return dict(spec.get("containers", {}).get(target, {}).get("volumeMounts", {}))


def _under(edits: Sequence[Difference], container: str, *keys: str) -> list[Difference]:
    prefix = ("spec", "containers", container, *keys)
    return [edit for edit in edits if edit.path[: len(prefix)] == prefix]
