"""Find hand edits."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from kubehop.checks.files import not_loaded
from kubehop.checks.health import require_control_plane
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.membership import without_unread
from kubehop.facts.ownership import addons_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.status import Drift
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.named_files import read_named_files
from kubehop.observe.nodes import read_configz
from kubehop.observe.renders import with_renders
from kubehop.plan.edits.drift import drift_of


async def with_stock_files(
    access: Access, snapshot: Snapshot, patches: Mapping[str, str]
) -> Snapshot:
    """Add what kubeadm would write for each file, by the release that wrote it."""
    snapshot = replace(snapshot, patches=dict(patches))
    require_control_plane(snapshot)
    return await with_renders(access, snapshot, addons_of(snapshot))


async def find_drift(access: Access, patches: Mapping[str, str]) -> Drift:
    """Compare every node and addon with what kubeadm would write."""
    snapshot = await with_stock_files(access, without_unread(await observe(access)), patches)
    loaded: dict[str, Document] = {}

    async def ask_kubelet(node: Node) -> None:
        with suppress(RefusedError):  # The file's age has told enough.
            loaded[node.name] = await read_configz(access.api, node.name)

    suspects = (node for node in snapshot.nodes if node.kubelet_config_path in not_loaded(node))
    await concurrently(map(ask_kubelet, suspects))
    nodes = snapshot.control_planes
    named = await concurrently(read_named_files(access, node) for node in nodes)
    drift = drift_of(snapshot, loaded, {n.name: each for n, each in zip(nodes, named, strict=True)})
    return replace(drift, unread=snapshot.unreached | drift.unread)
