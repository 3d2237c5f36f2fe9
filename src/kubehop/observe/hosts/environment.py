"""Read each host's facts and images. Only a plan with hops needs them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from kubehop.checks.hosts.modules import new_modules
from kubehop.concurrently import concurrently
from kubehop.diff.shapes.flags import kubelet_flags
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import cri_socket, etcd_data_folder
from kubehop.host.batch import Batch
from kubehop.host.facts import read_facts
from kubehop.host.images import Containerd, ask_registries, full_name, held_images
from kubehop.host.transport import Host
from kubehop.kube.nodes import list_images
from kubehop.model import layout
from kubehop.model.cluster.environment import (
    DiskUse,
    HostEnvironment,
    HostFacts,
    Image,
    socket_path,
)
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Staging
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.hosts.api_clients import list_clients, names_on, own_client, resolved
from kubehop.observe.hosts.runtimes import containerd_of
from kubehop.plan.upgrade.images import needed_images

_UNVISITED = (
    "kubehop does not log in to this node, but kubeadm's test Job or an addon's pod may land on it"
)
_IMAGE_STORES = {
    "containerd": "/var/lib/containerd",
    "cri-o": "/var/lib/containers/storage",
    "docker": "/var/lib/docker",
}


class Visit(NamedTuple):
    facts: HostFacts
    images: list[Image]
    addresses: Mapping[str, Collection[str]]


async def read_host_environment(
    access: Access, snapshot: Snapshot, plan: Plan
) -> HostEnvironment | None:
    needed, modules = needed_images(snapshot, plan.hops), new_modules(snapshot, plan.hops)
    shared, unread = await list_clients(access.api, snapshot)
    reported: dict[str, set[str]] = {}
    with suppress(RefusedError):  # Each image is then asked about on its node, or is unknown.
        reported = await list_images(access.api)

    def lacking(node: Node) -> dict[str, Version]:
        held = set(map(full_name, reported.get(node.name, ())))
        return {name: hop for name, hop in needed[node.name].items() if full_name(name) not in held}

    async def look(node: Node) -> Visit:
        images = lacking(node)
        if not node.machine:
            return Visit(HostFacts(), _unknown(images, _UNVISITED), {})
        try:
            return await visit(access.host(node), node, images, names_on(node, shared), modules)
        except RefusedError as error:
            return Visit(HostFacts(unreadable=str(error)), [], {})

    results = await concurrently(map(look, snapshot.nodes))
    visits = {node.name: each for node, each in zip(snapshot.nodes, results, strict=True)}
    views = {name: each.addresses for name, each in visits.items()}
    stages = defaultdict(list)
    for stage in plan.stages:
        stages[stage.node].append(stage)
    return HostEnvironment(
        hosts={
            node.name: replace(
                visits[node.name].facts, downloads=_downloads(node, stages[node.name])
            )
            for node in snapshot.nodes
            if node.machine
        },
        images={name: tuple(each.images) for name, each in visits.items() if each.images},
        clients=(*resolved(snapshot, shared, views), *await own_client(snapshot)),
        unread_clients=unread,
    )


async def visit(
    host: Host,
    node: Node,
    images: Mapping[str, Version],
    names: Collection[str],
    modules: Collection[str] = (),
) -> Visit:
    """Read one host's facts, and ask about the `images` that its Node's status does not show.

    All is asked at once, so the registry is also asked about images that the node turns out to
    have.
    """
    containerd, socket, batch = await containerd_of(host, node), cri_socket(node), Batch(host)
    sockets = {socket_path(each) for each in (node.cri_socket, node.instance_socket) if each}

    async def read_held() -> set[str] | None:
        return await held_images(batch, socket_path(socket), images) if images else None

    asking = (ask_registries(batch, containerd, {n: images[n]}) for n in images if containerd)
    (facts, addresses), held, offered = await asyncio.gather(
        read_facts(batch, _folders(node, containerd), sorted(sockets), names, modules),
        read_held(),
        concurrently(asking),
    )
    missing = {name: hop for name, hop in images.items() if full_name(name) not in (held or ())}
    if containerd and held is not None:
        answers = [image for [image] in offered if image.name in missing]
    else:
        answers = _unknown(missing, "kubehop can check a registry only through containerd")
    facts = replace(facts, socket=socket, clock=batch.clock or facts.clock)
    return Visit(facts, answers, addresses)


def _unknown(images: Mapping[str, Version], reason: str) -> list[Image]:
    return [Image(name, hop, "unknown", reason) for name, hop in images.items()]


def _folders(node: Node, containerd: Containerd | None) -> dict[DiskUse, str]:
    folders: dict[DiskUse, str] = {
        "binaries": layout.HOME,
        "kubelet": kubelet_flags(node).get("--root-dir", ["/var/lib/kubelet"])[-1],
    }
    if store := containerd.root if containerd else _IMAGE_STORES.get(node.runtime.split(":")[0]):
        folders["images"] = store
    if data := etcd_data_folder(node):
        folders["etcd"] = data
    return folders


def _downloads(node: Node, stages: Sequence[Staging]) -> tuple[Version, ...]:
    staged = node.machine.staged if node.machine else ()
    return tuple(
        stage.version
        for stage in stages
        for name in stage.binaries
        if layout.staged(stage.version, name) not in staged
    )
