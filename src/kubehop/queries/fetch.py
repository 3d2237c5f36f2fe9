"""Fill a folder with what a route needs, for a cluster that reaches no mirror."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.errors import InputError, RefusedError
from kubehop.facts.pools import is_windows
from kubehop.host.mirror.client import Mirror, stable_path
from kubehop.host.mirror.sources import MissingError
from kubehop.kube.node_list import ListedNodes
from kubehop.kubeadm.images import list_images, local_architecture
from kubehop.kubeadm.node_config import node_config
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.events import Event, Listener
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import NodeVersions, Versions
from kubehop.model.value import Value
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.api_alone import read_versions
from kubehop.plan.upgrade.hop_targets import versions_of
from kubehop.skew.route import route

IMAGES = "images.txt"

_INSTALLED = ("kubeadm", "kubelet", "kubectl")
_ASKED = (APISERVER, CONTROLLER_MANAGER, SCHEDULER)
_DOWNLOADS = 4
_REGISTRY = "registry.k8s.io"


class Fetched(Value, frozen=True):
    versions: tuple[Version, ...]
    """The running one, and each hop's."""
    architectures: tuple[str, ...]
    files: tuple[str, ...]
    """The binaries, from the folder."""
    images: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Start:
    """As much as is known of the cluster."""

    versions: Versions
    architectures: dict[str, str]
    """By node, for those that run Linux."""
    snapshot: Snapshot | None = None

    @classmethod
    def of_nodes(cls, listed: ListedNodes) -> Self:
        return cls(listed.versions, listed.architectures)

    @classmethod
    def of_version(cls, version: Version, architectures: Collection[str]) -> Self:
        if version.patch is None:
            raise InputError(
                f"--from needs the patch too, such as {version}.4: hand edits are found with the "
                "kubeadm of exactly that release. `kubectl version` shows it."
            )
        nodes = tuple(NodeVersions(arch, True, version, version) for arch in architectures)
        return cls(Versions(nodes, None, None), {arch: arch for arch in architectures})


class _Binary(NamedTuple):
    version: Version
    arch: str
    name: str


async def fetch_for_cluster(access: Access, request: Request, folder: Path) -> Fetched:
    """Download what this cluster's route needs. It reads only the API."""
    snapshot = await read_versions(access.api)
    architectures = {node.name: node.arch for node in snapshot.nodes if not is_windows(node)}
    start = Start(versions_of(snapshot, request), architectures, snapshot)
    return await fetch_route(access.mirror, start, request, folder, access.listener)


async def fetch_route(
    mirror: Mirror, start: Start, request: Request, folder: Path, listener: Listener
) -> Fetched:
    """Download what a route needs.

    The folder serves any choice of workers and phases along the same hops.
    """
    if unknown := [name for name, arch in start.architectures.items() if not arch]:
        raise InputError(f"The node {unknown[0]} names no architecture. Use --from and --arch.")
    present = max(node.apiserver or node.kubelet for node in start.versions.control_planes)
    hops = await _hops(mirror, start.versions, request)
    needed, helpful = _binaries(start, present, hops)
    warnings = []

    def warn(message: str) -> None:
        warnings.append(message)
        listener(Event("", message, "warning"))

    async def save(binary: _Binary) -> Path | None:
        subject = f"{binary.name} {binary.version} {binary.arch}"
        listener(Event(subject, "fetching"))
        try:
            file = await mirror.save(*binary, folder)
        except MissingError:
            if binary in needed:
                raise
            listener(Event(subject, "left out", "done"))
            warn(f"The mirror lacks {subject}. A plan can do without it, but checks less.")
            return None
        listener(Event(subject, "is in the folder", "done"))
        return file

    async def images_of(version: Version) -> list[str]:
        try:
            return await _ask_kubeadm(mirror, start, version, folder)
        except RefusedError as error:
            warn(
                f"The list lacks the etcd, CoreDNS and pause images of {version}: "
                f"{str(error).rstrip('.')}. Get them from `kubeadm config images list` on a node."
            )
            stored = start.snapshot.cluster_configuration if start.snapshot else {}
            registry = stored.get("imageRepository") or _REGISTRY
            return [f"{registry}/{name}:v{version}" for name in (*_ASKED, "kube-proxy")]

    saved = await concurrently(map(save, sorted(needed | helpful)), _DOWNLOADS)
    listed = await concurrently(map(images_of, hops), _DOWNLOADS)
    images = tuple(dict.fromkeys(image for each in listed for image in each))
    # Last, so that `1.33` never means a release of which the folder holds only a part.
    for version in hops:
        _write(folder / stable_path(version), [f"v{version}"])
    _write(folder / IMAGES, images)
    return Fetched(
        tuple(sorted({present, *hops})),
        tuple(sorted(set(start.architectures.values()))),
        tuple(str(file.relative_to(folder)) for file in saved if file),
        images,
        tuple(warnings),
    )


async def _hops(mirror: Mirror, versions: Versions, request: Request) -> list[Version]:
    def stops(target: Version) -> set[Version]:
        return {step.to for step in route(versions, target, via=request.via).steps}

    async def exact(version: Version) -> Version:
        return await mirror.newest(version) if version.patch is None else version

    stops(request.target)  # A downgrade is refused before any mirror is asked.
    return sorted(await concurrently(map(exact, stops(await exact(request.target)))))


def _binaries(
    start: Start, present: Version, hops: Sequence[Version]
) -> tuple[set[_Binary], set[_Binary]]:
    """List the binaries that an upgrade needs, and those that only its checks ask."""
    versions, needed, helpful = start.versions, set[_Binary](), set[_Binary]()
    for node in versions.nodes:
        if not (arch := start.architectures.get(node.name)):
            continue
        # Workers that lag may have to come to the running release before the first hop.
        needed |= {_Binary(v, arch, name) for v in (present, *hops) for name in _INSTALLED}
        if node.control_plane:
            writers = filter(None, (node.apiserver, versions.stored))
            needed |= {_Binary(version, arch, "kubeadm") for version in writers}
            helpful |= {_Binary(version, arch, name) for version in hops for name in _ASKED}
            helpful.add(_Binary(node.kubelet, arch, "kubectl"))
            helpful.add(_Binary(versions.kube_proxy or present, arch, "kubeadm"))
    return needed, helpful


async def _ask_kubeadm(mirror: Mirror, start: Start, version: Version, folder: Path) -> list[str]:
    config = None
    if snapshot := start.snapshot:
        anyone = replace(snapshot.nodes[0], control_plane=False)
        config = node_config(snapshot.cluster_configuration, anyone, version)
    arch = local_architecture()
    with tempfile.TemporaryDirectory(prefix="kubehop-") as scratch:
        place = folder if arch in start.architectures.values() else Path(scratch)
        return await list_images(
            await mirror.save(version, arch, "kubeadm", place), version, config
        )


def _write(file: Path, lines: Sequence[str]) -> None:
    try:
        file.write_text("".join(f"{line}\n" for line in lines))
    except OSError as error:
        raise RefusedError(f"Cannot write {file}: {error.strerror}. Check --out.") from None
