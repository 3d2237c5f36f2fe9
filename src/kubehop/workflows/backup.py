"""Take a backup outside an upgrade, and clear away what upgrades leave on nodes."""

from pathlib import Path

from kubehop.apply.backup import back_up
from kubehop.apply.backup_folder import verify
from kubehop.apply.context import Run
from kubehop.checks.health import require_control_plane
from kubehop.concurrently import concurrently
from kubehop.model import layout
from kubehop.model.limits import Limits
from kubehop.model.snapshot import Node, Snapshot
from kubehop.model.steps import Backup
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe
from kubehop.observe.nodes import gateways
from kubehop.plan.leftovers import oldest_running, outgrown
from kubehop.workflows.execute import running
from kubehop.workflows.interrupt import Interrupt

Leftovers = dict[str, list[str]]
"""Paths, by node."""

_LIST = f"printf '%s\\n' {layout.HOME}/bin/* {layout.HOME}/packages/* /etc/kubernetes/tmp/*"
_REMOVE = 'rm -rf --one-file-system -- "$@"'


async def create_backup(access: Access, limits: Limits, interrupt: Interrupt | None = None) -> Path:
    """Holds the lock, so that no other run changes the files between one node and the next."""
    snapshot = await observe(access, no_workers)
    require_control_plane(snapshot)
    run = Run(access, snapshot, limits, waives=lambda _: False)
    first = run.control_planes[0]
    etcd = bool(gateways(access.host(first), first))
    if not etcd:
        access.warn("backup", "no etcd endpoint is known, so only the nodes' files are saved")
    async with running(run, "backup create", interrupt):
        folder = await back_up(run, Backup(etcd=etcd, files=True))
    verify(folder)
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
    leftovers: Leftovers,
    interrupt: Interrupt | None = None,
) -> None:
    run = Run(access, snapshot, limits, waives=lambda _: False)
    async with running(run, "backup prune", interrupt):
        await concurrently(
            access.host(run.nodes[name]).run(_REMOVE, *paths) for name, paths in leftovers.items()
        )
