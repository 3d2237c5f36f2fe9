"""Have each program that a plan restarts judge its next settings, and collect the verdicts."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from kubehop.concurrently import concurrently
from kubehop.diff.pods import container, release_of
from kubehop.diff.redact import redact
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import cri_socket, identity
from kubehop.host.sandbox.container import NotStagedError, container_complaint
from kubehop.host.sandbox.kubelet import kubelet_complaint
from kubehop.model.cluster.environment import socket_path
from kubehop.model.cluster.snapshot import Node, Snapshot, Verdict
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.dry_start import ContainerStart, DryStart, KubeletStart
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.plan.builder import GATES, BinaryQueries
from kubehop.plan.dry_starts.containers import addon_starts, static_pod_starts
from kubehop.plan.dry_starts.kubelets import kubelet_starts

MAX_DOWNLOADS = 20
"""For one plan. The other programs are asked once they are staged."""
_AT_ONCE = 2  # On one node, beside the programs that serve the cluster.
_ROOM = 0.15  # Of a disk. The kubelet evicts pods when a tenth is left.
_ON_MIRROR = (APISERVER, CONTROLLER_MANAGER, SCHEDULER, "kube-proxy")


def dry_starts(snapshot: Snapshot, hops: Sequence[Hop]) -> list[DryStart]:
    return [
        *static_pod_starts(snapshot, hops),
        *addon_starts(snapshot, hops),
        *kubelet_starts(snapshot, hops),
    ]


async def read_verdicts(
    access: Access,
    snapshot: Snapshot,
    hops: Sequence[Hop],
    questions: Mapping[Version, BinaryQueries],
) -> tuple[Verdict, ...]:
    """Ask the programs that can be asked before staging. `snapshot` has the answers on flags."""
    nodes = {node.name: node for node in snapshot.nodes}
    starts = [each for each in dry_starts(snapshot, hops) if not _has_refused(snapshot, each)]
    roomy = [each for each in starts if _has_room(snapshot, each.node)]
    worth = _worth_a_download(nodes, roomy, questions)
    later = [s for s in starts if (s.subject, s.hop) not in worth and _lacks_image(snapshot, s)]
    verdicts = await ask_programs(access, nodes, [s for s in starts if s not in later], worth)
    return (*verdicts, *map(_put_off, later))


def _lacks_image(snapshot: Snapshot, start: DryStart) -> bool:
    """Whether the plan has just seen that the node must pull it. That saves asking again."""
    images = snapshot.surroundings.images.get(start.node, ()) if snapshot.surroundings else ()
    lacking = {image.name for image in images if image.state == "pullable"}
    return isinstance(start, ContainerStart) and start.image in lacking


def _put_off(start: DryStart) -> Verdict:
    assert isinstance(start, ContainerStart)
    return Verdict(start.subject, start.hop, "later", f"{start.node} does not hold {start.image}")


async def ask_programs(
    access: Access,
    nodes: Mapping[str, Node],
    starts: Iterable[DryStart],
    downloads: Collection[tuple[str, Version]],
) -> tuple[Verdict, ...]:
    """Return each verdict other than acceptance.

    `downloads` has the subject and the hop of each start for which a binary may be fetched.
    """

    turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))

    async def ask(start: DryStart) -> Verdict | None:
        outcome: Literal["refused", "later", "unasked"] = "refused"
        node, download = nodes[start.node], (start.subject, start.hop) in downloads
        try:
            async with turns[node.name]:
                if isinstance(start, KubeletStart):
                    reason = await _ask_kubelet(access, node, start, download)
                else:
                    reason = await _ask_container(access, node, start, download)
        except NotStagedError as error:
            outcome, reason = "later", str(error)
        except RefusedError as error:
            outcome, reason = "unasked", str(error).partition(". ")[0]
        if not reason:
            return None
        others = start.others if isinstance(start, KubeletStart) else 0
        return Verdict(start.subject, start.hop, outcome, redact(reason), others)

    return tuple(filter(None, await concurrently(map(ask, starts))))


async def _ask_kubelet(access: Access, node: Node, start: KubeletStart, download: bool) -> str:
    """Ask the running kubelet's binary if the version stays, else the mirror's."""
    host = access.host(node)
    process = node.machine.processes.get("kubelet") if node.machine else None
    if process and process.version == start.version:
        binary = f"/proc/{process.pid}/exe"
    elif download:
        binary = await access.cache.find(host, node, start.version, "kubelet")
    else:
        raise NotStagedError(f"kubelet {start.version} is not staged yet")
    return await kubelet_complaint(host, node, binary, start.files)


async def _ask_container(access: Access, node: Node, start: ContainerStart, download: bool) -> str:
    """Ask the running program if its image stays, else the mirror's binary, else the image."""
    if posixpath.basename(start.command[0]) != start.program:
        raise RefusedError(f"another program starts it: {start.command[0]}")
    host = access.host(node)
    process = node.machine.processes.get(start.program) if node.machine else None
    running = container(node.document(start.program) or {}, start.program) if process else {}
    if process and running.get("image") == start.image:
        return await container_complaint(host, start, binary=f"/proc/{process.pid}/exe")

    opens_images = node.runtime.startswith("containerd")
    version = release_of(start.image.rpartition(":")[2]) if start.program in _ON_MIRROR else None
    if version and download:
        try:
            binary = await access.cache.find(host, node, version, start.program)
        except RefusedError:
            if not opens_images:
                raise
        else:
            return await container_complaint(host, start, binary=binary)
    if opens_images:
        return await container_complaint(host, start, socket=socket_path(cri_socket(node)))
    if version:
        raise NotStagedError(f"{start.program} {version} is not staged yet")
    raise RefusedError("kubehop can start a program from an image only with containerd")


def _has_refused(snapshot: Snapshot, start: DryStart) -> bool:
    """Whether the program has refused single flags or gates. Those findings say more."""
    rejected = answers.rejected if (answers := snapshot.proofs.get(start.hop)) else {}
    judges = (start.program, GATES) if start.program in ("kubelet", "kube-proxy") else ()
    return any(rejected.get(judge) for judge in judges or (start.program,))


def _has_room(snapshot: Snapshot, node: str) -> bool:
    facts = snapshot.surroundings.hosts.get(node) if snapshot.surroundings else None
    disks = [disk for disk in facts.disks if "binaries" in disk.uses] if facts else []
    return all(disk.available > _ROOM * disk.size for disk in disks)


def _worth_a_download(
    nodes: Mapping[str, Node],
    starts: Iterable[DryStart],
    questions: Mapping[Version, BinaryQueries],
) -> list[tuple[str, Version]]:
    """Choose the kubelets, and one of each different command line that has a user's flags."""
    chosen: dict[object, tuple[str, Version]] = {}
    for start in starts:
        if isinstance(start, KubeletStart):
            chosen[start.subject, start.hop] = start.subject, start.hop
        elif start.hop in questions and questions[start.hop].flags.get(start.program):
            own = [each for each in identity(nodes[start.node]) if each]
            words = (word for word in start.command if not any(each in word for each in own))
            chosen.setdefault((start.hop, *words), (start.subject, start.hop))
    return list(chosen.values())[:MAX_DOWNLOADS]
