"""Find hand edits, and store them where kubeadm keeps them."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress

from msgspec.structs import replace

from kubehop.checks.files import not_loaded
from kubehop.checks.health import require_control_plane
from kubehop.concurrently import concurrently
from kubehop.engine.execute import await_turn, running
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.runner import run_steps
from kubehop.errors import RefusedError
from kubehop.facts.ownership import addons_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.status import Adopted, Drift
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.named_files import read_named_files
from kubehop.observe.nodes import read_configz
from kubehop.observe.renders import with_renders
from kubehop.plan.edits.adoption import plan_adoption
from kubehop.plan.edits.drift import drift_of
from kubehop.steps.context import Run


async def as_it_stands(access: Access, patches: Mapping[str, str]) -> Snapshot:
    """Every node, with renders by the releases that wrote its files."""
    snapshot = replace(await observe(access), patches=dict(patches))
    require_control_plane(snapshot)
    return await with_renders(access, snapshot, addons_of(snapshot))


async def find_drift(access: Access, patches: Mapping[str, str]) -> Drift:
    snapshot = await as_it_stands(access, patches)
    loaded: dict[str, Document] = {}

    async def ask_kubelet(node: Node) -> None:
        with suppress(RefusedError):  # The file's age has told enough.
            loaded[node.name] = await read_configz(access.api, node.name)

    suspects = (node for node in snapshot.nodes if node.kubelet_config_path in not_loaded(node))
    await concurrently(map(ask_kubelet, suspects))
    nodes = snapshot.control_planes
    named = await concurrently(read_named_files(access, node) for node in nodes)
    return drift_of(snapshot, loaded, {n.name: each for n, each in zip(nodes, named, strict=True)})


async def adopt_drift(
    access: Access,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Callable[[list[Adopted], bool], Awaitable[bool]],
    interrupt: Interrupt | None = None,
    leave_out: Collection[str] = (),
) -> list[Adopted]:
    """`approve` is told where each edit goes, and whether anything would be written."""
    await await_turn(access)
    snapshot = await _read_every_node(access, patches)
    adopted, steps = plan_adoption(snapshot, leave_out)
    if not await approve(adopted, bool(steps)):
        raise RefusedError("The adoption was not approved.")
    if steps:
        run = Run(access, snapshot, limits, waives=lambda _: False)
        async with running(run, "drift --adopt", interrupt):
            run.see(await _read_every_node(access, patches))
            fresh, steps = plan_adoption(run.snapshot, leave_out)
            if any(each not in adopted for each in fresh):
                raise RefusedError(
                    "The hand edits have changed since they were shown. Run the command again."
                )
            await run_steps(run, steps)
    return adopted


async def _read_every_node(access: Access, patches: Mapping[str, str]) -> Snapshot:
    snapshot = await as_it_stands(access, patches)
    if unread := [node.unreadable for node in snapshot.nodes if node.unreadable]:
        raise RefusedError("\n".join(["What all nodes share cannot be told without all.", *unread]))
    return snapshot
