"""Take a backup outside an upgrade."""

from pathlib import Path

from kubehop.apply.backup import back_up
from kubehop.apply.backup_folder import verify
from kubehop.apply.context import Run
from kubehop.checks.health import require_control_plane
from kubehop.model.limits import Limits
from kubehop.model.steps import Backup
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.nodes import gateways
from kubehop.workflows.execute import running


async def create_backup(access: Access, limits: Limits) -> Path:
    """Holds the lock, so that no other run changes the files between one node and the next."""
    snapshot = await observe(access, lambda _: False)
    require_control_plane(snapshot)
    run = Run(access, snapshot, limits, lambda _: False)
    first = run.control_planes[0]
    etcd = bool(gateways(access.host(first), first))
    if not etcd:
        access.warn("backup", "no etcd endpoint is known, so only the nodes' files are saved")
    async with running(run, "backup create", None):
        folder = await back_up(run, Backup(etcd=etcd, files=True))
    verify(folder)
    return folder
