"""The dry starts of static pods and addons, each as the kubelet would set up its container."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from kubehop.diff.pods import argv, container, flags, spec_of
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot, parsed
from kubehop.model.layout import APISERVER, ETCD, SERVICE_ACCOUNT
from kubehop.model.planning.dry_start import ContainerStart
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Send, Swap, Update
from kubehop.model.value import Document
from kubehop.model.version import Version

_ADDONS = {
    "kube-proxy": (layout.PROXY, layout.PROXY_CONFIG),
    "coredns": (layout.COREDNS, layout.COREFILE),
}
_ETCD_FOLDERS = ("--data-dir", "--wal-dir")
_AUDIBLE = {
    "--log-level": "info",
    "--log-outputs": "stderr",
    "--enable-log-rotation": "false",
    "--logtostderr": "true",
}
_NOBODY = "65534:65534"
_NAME_FILES = ("/etc/hosts", "/etc/resolv.conf")
_REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
# The script exports each variable, and its own programs must still be the node's.
_EXPORTABLE = re.compile(r"(?!LD_|PATH$)[A-Za-z_][A-Za-z0-9_]*")
_NO_API = {"KUBERNETES_SERVICE_HOST": "192.0.2.1", "KUBERNETES_SERVICE_PORT": "443"}


def static_pod_starts(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[ContainerStart]:
    """Yield a start for each static pod that a swap restarts, with the files that it then has."""
    for node in snapshot.control_planes:
        texts: dict[str, str | None] = {}
        sends: list[Send] = []
        for hop in hops:
            starts: dict[str, ContainerStart] = {}
            for swap in (s for s in hop.all_steps if isinstance(s, Swap) and s.node == node.name):
                texts |= {write.path: write.text for write in swap.writes}
                sends += swap.sends
                for part in swap.restart:
                    path = layout.path_of(part)
                    if text := texts.get(path) or node.text(path):
                        manifest = parsed(text, f"{node.name}:{path}", "Pod")
                        start = _static_pod(node, hop.version, part, manifest, sends)
                        # etcd runs its required patch before the hop's own image.
                        if (earlier := starts.get(part)) and earlier.image != start.image:
                            yield replace(earlier, subject=f"{earlier.image} on {node.name}")
                        starts[part] = start
            yield from starts.values()


def addon_starts(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[ContainerStart]:
    """Yield a start for each addon whose pods or ConfigMap change. The first node is asked."""
    objects, node = dict(snapshot.objects), snapshot.control_planes[0]
    for hop in hops:
        updated = {step.key: step.after for step in hop.steps if isinstance(step, Update)}
        objects |= updated
        for name, (workload, config_map) in _ADDONS.items():
            if updated.keys() & {workload, config_map} and workload in objects:
                yield _addon(node, hop.version, name, objects[workload], objects)


def _static_pod(
    node: Node, hop: Version, part: str, manifest: Document, sends: Iterable[Send]
) -> ContainerStart:
    start = _bare(f"{part} on {node.name}", node, hop, part, manifest)
    mounts, files, lacking = dict(start.mounts), dict[str, str](), list(start.lacking)
    types = {}
    for mount, volume in _volumes(manifest, part):
        if root := (volume.get("hostPath") or {}).get("path"):
            path = _inside(mount["mountPath"])
            mounts[path] = _inside(root, mount.get("subPath") or "")
            types[path] = volume["hostPath"].get("type") or "DirectoryOrCreate"
        else:
            lacking.append(mount["mountPath"])
    own = flags(manifest, part)
    for send in sends:
        for path in _seen_at(send.path, mounts):
            if send.text is not None:
                files[path] = send.text
            elif send.digest != "absent":
                mounts[path] = f"{layout.KEPT}/{send.digest}"
    if part == APISERVER and own.get("--audit-log-path", "-") not in ("", "-"):
        files[_inside(own["--audit-log-path"])] = ""  # Opening the real log would copy it.
    # etcd starts as a new member, and never opens the real data.
    scratch = [f"{flag}=/tmp/{flag[2:]}" for flag in _ETCD_FOLDERS if part == ETCD and flag in own]
    # The sign that a program has accepted its settings is a line of its log.
    audible = [f"{flag}={value}" for flag, value in _AUDIBLE.items() if flag in own]
    return replace(
        start,
        command=(*start.command, *scratch, *audible),
        environment={
            name: _AUDIBLE.get(_as_etcd_flag(name), value)
            for name, value in start.environment.items()
        },
        mounts=mounts,
        files=files,
        lacking=tuple(lacking),
        types=types,
    )


def _as_etcd_flag(variable: str) -> str:
    return variable.replace("ETCD_", "--", 1).replace("_", "-").lower()


def _addon(
    node: Node, hop: Version, name: str, workload: Document, objects: Mapping[str, Document]
) -> ContainerStart:
    start = _bare(name, node, hop, name, workload)
    files, lacking = dict[str, str](), list(start.lacking)
    for mount, volume in _volumes(workload, name):
        source = volume.get("configMap") or {}
        if not (data := objects.get(f"configmap/{source.get('name')}", {}).get("data")):
            lacking.append(mount["mountPath"])
            continue
        items = source.get("items") or [{"key": key, "path": key} for key in data]
        for item in (item for item in items if item["key"] in data):
            if not mount.get("subPath"):
                files[_inside(mount["mountPath"], item["path"])] = data[item["key"]]
            elif mount["subPath"] == item["path"]:
                files[_inside(mount["mountPath"])] = data[item["key"]]
    if name == "coredns":  # With no token it would stop before it has read the rest.
        files[f"{SERVICE_ACCOUNT}/token"] = "none"
        files["/etc/resolv.conf"] = "nameserver 192.0.2.1\n"  # A pod's is not the node's.
    environment = _NO_API | dict(start.environment)
    return replace(
        start, environment=environment, user=_NOBODY, files=files, lacking=tuple(lacking)
    )


def _bare(subject: str, node: Node, hop: Version, name: str, pod: Document) -> ContainerStart:
    """Return the container's command, variables and user, with no volumes."""
    own = container(pod, name)
    downward = {"spec.nodeName": node.name} | dict.fromkeys(
        ("status.hostIP", "status.podIP"), node.address
    )
    variables, lacking = dict[str, str](), ["envFrom"] if own.get("envFrom") else []
    for variable in own.get("env") or ():
        source = variable.get("valueFrom")
        value = downward.get((source.get("fieldRef") or {}).get("fieldPath", "")) if source else ""
        if value is None:
            lacking.append(variable["name"])
        else:
            variables[variable["name"]] = value or _expanded(variable.get("value"), variables)
    # CoreDNS is the only one that kubeadm starts by its image's entry point.
    words = [*(() if own.get("command") else (f"/{name}",)), *argv(pod, name)]
    security = (spec_of(pod).get("securityContext") or {}) | (own.get("securityContext") or {})
    groups = [*(security.get("supplementalGroups") or ()), security.get("fsGroup")]
    return ContainerStart(
        subject,
        node.name,
        hop,
        name,
        str(own.get("image") or ""),
        tuple(_expanded(word, variables) for word in words),
        {key: value for key, value in variables.items() if _EXPORTABLE.fullmatch(key)},
        f"{security.get('runAsUser') or 0}:{security.get('runAsGroup') or 0}",
        {path: path for path in _NAME_FILES},
        {},
        tuple(lacking),
        tuple(str(group) for group in groups if isinstance(group, int)),
    )


def _volumes(pod: Document, name: str) -> Iterator[tuple[Document, Document]]:
    """Yield each of the container's mounts with its volume."""
    volumes = {volume.get("name"): volume for volume in spec_of(pod).get("volumes") or ()}
    for mount in container(pod, name).get("volumeMounts") or ():
        yield mount, volumes.get(mount.get("name"), {})


def _seen_at(on_node: str, mounts: Mapping[str, str]) -> list[str]:
    """List the paths at which a container sees a file of the node."""
    file = PurePosixPath(on_node)
    return [
        _inside(path, str(file.relative_to(source)))
        for path, source in mounts.items()
        if file.is_relative_to(source)
    ]


def _inside(*parts: str) -> str:
    """Join the parts into an absolute path with no `..` in it."""
    return posixpath.normpath("/" + "/".join(parts).lstrip("/"))


def _expanded(text: object, variables: Mapping[str, str]) -> str:
    """Replace each `$(NAME)` that is known, as the kubelet does."""
    return _REFERENCE.sub(
        lambda match: variables.get(match[1], match[0]) if match[1] else "$",
        "" if text is None else str(text),
    )
