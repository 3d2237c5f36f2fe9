"""Bring nodes' files to what a stage wants. A node that has it already is left alone."""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.rotation import authorities_of
from kubehop.facts.versions import running
from kubehop.goals.rotate.scheme import Task, Turn
from kubehop.host.job import Inputs
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import STATIC_PODS, THE_KUBELET
from kubehop.model.planning.restore import Files, SavedFile
from kubehop.model.planning.steps import Action, Swap, Write
from kubehop.model.records import Lineage
from kubehop.model.value import to_json
from kubehop.plan.estimate import KUBELET as KUBELET_SECONDS
from kubehop.plan.estimate import STATIC_PODS as STATIC_POD_SECONDS
from kubehop.plan.nodes.kubelet_unit import kubelet_root
from kubehop.plan.nodes.readers import readers_of
from kubehop.steps.node_files import put
from kubehop.steps.swaps.swap import swap

_AT_ONCE = 16


class Change(NamedTuple):
    """What one node has, and what it must have."""

    present: Files
    wanted: Mapping[str, str | None]
    """Texts by path. None removes a file."""
    notes: Mapping[str, str] = {}
    """Records that are written along with any change, and that are no reason for one."""
    forced: bool = False
    """Restart although no file changes."""
    is_broken: bool = False
    """The node does not work with its present files, whatever its Node says."""
    keeps_budgets: bool = True
    """Pods may be waited for and moved before the kubelet restarts."""

    @property
    def writes(self) -> list[Write]:
        return [
            _write(path, text, self.present.get(path))
            for path, text in self.wanted.items()
            if (None if text is None else text.encode()) != _data(self.present.get(path))
        ]


Want = Callable[[Turn, Node], Awaitable[Change]]


def on_control_plane(
    snapshot: Snapshot,
    verb: str,
    description: str,
    restarts: Collection[str],
    want: Want,
    swaps: bool = True,
) -> list[Task]:
    """Return one task for each control-plane node."""
    tasks = []
    for node in snapshot.control_planes:
        own = tuple(part for part in STATIC_PODS if part in restarts and node.document(part))
        own += (THE_KUBELET,) if THE_KUBELET in restarts else ()
        action = Action(
            verb, node.name, description, seconds=STATIC_POD_SECONDS, restarts=own, swaps=swaps
        )
        tasks.append(Task(action, partial(_change_one, node.name, own, want)))
    return tasks


def on_workers(snapshot: Snapshot, verb: str, description: str, want: Want) -> Task:
    """Return the task that changes one worker first, and then the others side by side."""
    waves = 2 + len(snapshot.nodes) // _AT_ONCE
    seconds = waves * KUBELET_SECONDS
    action = Action(verb, "", description, seconds=seconds, restarts=(THE_KUBELET,), swaps=True)
    return Task(action, partial(_change_workers, want))


def lineage(node: Node, *digests: str) -> dict[str, str]:
    """Return the note by which a restore knows that the node's certificates have moved on."""
    assert node.machine
    known = tuple(sorted({*authorities_of(node.machine), *digests}))
    return {layout.LINEAGE: to_json(Lineage(datetime.now(UTC), known)).decode()}


async def _change_workers(want: Want, turn: Turn) -> str:
    workers = [node for node in turn.run.nodes.values() if node.machine and not node.control_plane]

    async def change(node: Node) -> None:
        turn.run.pause_if_asked()
        await _change_one(node.name, (THE_KUBELET,), want, turn)

    for wave in (workers[:1], workers[1:]):
        await concurrently(map(change, wave), _AT_ONCE)
    return f"{len(workers)} worker(s) are done"


async def _change_one(name: str, restarts: Collection[str], want: Want, turn: Turn) -> str:
    run, node = turn.run, turn.run.nodes[name]
    if not node.machine:
        raise RefusedError(node.unreadable)
    change = await want(turn, node)
    if not (writes := change.writes) and not change.forced:
        return "it needs no change"
    readers = readers_of(node.machine, (write.path for write in writes))
    notes = dict(change.notes)
    if node.control_plane:
        notes[layout.ROTATION_FILE] = to_json(turn.rotation).decode()
    writes += [Write(path, text, _digest(text.encode()), None) for path, text in notes.items()]
    parts, version = tuple(p for p in restarts if p in STATIC_PODS), running(node).kubelet
    if node.ready and not change.is_broken:
        kubelet = version if THE_KUBELET in restarts else None
        step = Swap(name, version, tuple(writes), (), parts, kubelet, readers=readers)
        await swap(run, step, keeps_budgets=change.keeps_budgets)
        return "its files are changed"
    # A swap would go back to files with which this node does not work.
    files = {w.path: None if w.text is None else SavedFile(w.mode, w.text.encode()) for w in writes}
    inputs: Inputs = {"kubelet": "", "restart": " ".join(parts), "readers": "\n".join(readers)}
    if root := kubelet_root(node):
        inputs["kubelet-root"] = root
    await put(run, run.access.host(node), "rotate", files, inputs)
    return "its files are changed"


def _write(path: str, text: str | None, present: SavedFile | None) -> Write:
    digest = _digest(None if text is None else text.encode())
    return Write(path, text, digest, _digest(_data(present)))


def _data(file: SavedFile | None) -> bytes | None:
    return file.data if file else None


def _digest(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()
