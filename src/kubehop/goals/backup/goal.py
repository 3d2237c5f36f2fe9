"""Take a backup outside an upgrade, and clear away what upgrades leave on nodes."""

import shutil
from pathlib import Path

from kubehop.checks.health import require_control_plane
from kubehop.concurrently import concurrently
from kubehop.engine.execute import running
from kubehop.engine.interrupt import Interrupt
from kubehop.errors import RefusedError
from kubehop.facts.leftovers import oldest_running, outgrown
from kubehop.files.backup_folder import verify
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Backup
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe, read_api
from kubehop.observe.nodes import gateways
from kubehop.steps.backup import back_up
from kubehop.steps.context import Run

Leftovers = dict[str, list[str]]
"""Paths, by node."""

_LIST = f"printf '%s\\n' {layout.HOME}/bin/* {layout.HOME}/packages/* /etc/kubernetes/tmp/*"
_REMOVE = 'rm -rf --one-file-system -- "$@"'


async def create_backup(access: Access, limits: Limits, interrupt: Interrupt | None = None) -> Path:
    """Holds the lock, so that no other run changes the files between one node and the next."""
    run = Run(access, await read_api(access.api), limits, waives=lambda _: False)
    async with running(run, "backup create", interrupt):
        run.see(await observe(access, no_workers))
        require_control_plane(run.snapshot)
        first = run.control_planes[0]
        etcd = bool(gateways(access.host(first), first))
        if not etcd:
            access.warn("backup", "no etcd endpoint is known, so only the nodes' files are saved")
        folder = await back_up(run, Backup(etcd=etcd, files=True))
    try:
        verify(folder)
    except RefusedError as error:
        shutil.rmtree(folder, ignore_errors=True)
        faults = str(error).partition("\n")[2]
        raise RefusedError(
            f"The new backup was damaged, and is removed. Check the disk.\n{faults}"
        ) from None
    return folder


async def find_leftovers(access: Access, kubeadms: bool) -> tuple[Snapshot, Leftovers]:
    """`kubeadms` adds the backups that kubeadm leaves in /etc/kubernetes/tmp."""
    snapshot = await observe(access)
    oldest = oldest_running(snapshot)

    async def find(node: Node) -> list[str]:
        if node.machine and not node.machine.job:
            listed = await access.host(node).run(_LIST)
            return outgrown(listed.text.splitlines(), oldest, kubeadms)
        if node.machine or node.unreadable:
            access.warn(node.name, f"not pruned: {node.unreadable or 'a job is running there'}")
        return []

    found = zip(snapshot.nodes, await concurrently(map(find, snapshot.nodes)), strict=True)
    return snapshot, {node.name: paths for node, paths in found if paths}


async def remove_leftovers(
    access: Access,
    snapshot: Snapshot,
    limits: Limits,
    approved: Leftovers,
    interrupt: Interrupt | None = None,
) -> Leftovers:
    """Remove and return the approved paths that are still outgrown under the lock."""
    run = Run(access, snapshot, limits, waives=lambda _: False)
    async with running(run, "backup prune", interrupt):
        snapshot, outgrown_now = await find_leftovers(access, kubeadms=True)
        run.see(snapshot)
        leftovers = {
            name: paths
            for name, listed in outgrown_now.items()
            if (paths := [path for path in listed if path in approved.get(name, ())])
        }
        await concurrently(
            access.host(run.nodes[name]).run(_REMOVE, *paths) for name, paths in leftovers.items()
        )
    return leftovers
