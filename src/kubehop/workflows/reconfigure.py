"""Change settings: one node first, then the rest, and the stored config last."""

import getpass
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as changed

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.apply.balancer import restore_balancer
from kubehop.apply.context import Run
from kubehop.apply.history import recorded
from kubehop.apply.runner import run_steps
from kubehop.checks.health import require_control_plane
from kubehop.checks.waivers import settle
from kubehop.concurrently import concurrently
from kubehop.config.effects import effects
from kubehop.config.files import needed_paths, with_mounts
from kubehop.config.settings import Settings, changes
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.errors import InputError, KubehopError, PausedError, RefusedError
from kubehop.host.inspect import file_digests
from kubehop.model import selector
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.limits import Limits
from kubehop.model.plan import Hop, Plan
from kubehop.model.request import Request
from kubehop.model.snapshot import Node, Render, Rendered, Snapshot
from kubehop.model.steps import Roll, Send, Step, Swap
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe, read_api
from kubehop.observe.proofs import prove
from kubehop.observe.renders import Renderer, with_renders
from kubehop.observe.workloads import read_obstacles
from kubehop.plan.draft import digest
from kubehop.plan.edits import read_render
from kubehop.plan.history import Revision, history_of, resumed, settings_of
from kubehop.plan.ownership import addons_of
from kubehop.plan.pending import without_extras
from kubehop.plan.reconfigure import Proposal, draft_reconfigure
from kubehop.plan.undo import undo
from kubehop.plan.versions import require_one_version, stored_version
from kubehop.workflows.execute import (
    Approve,
    await_turn,
    join_jobs,
    require_unblocked,
    running,
)
from kubehop.workflows.interrupt import Interrupt


@dataclass(frozen=True)
class Goal:
    title: str
    """For the history. It must hold no secret."""
    edit: Callable[[Settings], Settings]
    selector: str = ""
    """Only the kubelets of these nodes change."""
    roll_out: bool = False
    files: Mapping[str, str] = field(default_factory=dict)
    """Text for each control-plane node, by its path there."""
    restore: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By node and path, the digest of a content that the node has kept."""
    on_nodes: Mapping[str, Sequence[Difference]] = field(default_factory=dict)
    """With a selector, edits to each node's own kubelet config."""
    drop_edits: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()


async def survey_settings(
    access: Access, goal: Goal, patches: Mapping[str, str], join: bool = False
) -> tuple[Snapshot, Proposal, Plan]:
    listed = await read_api(access.api)
    old, request = settings_of(listed), _request(listed, goal)
    new = _edited(goal, old)
    require_unblocked(settle(effects(old, new).refusals, request))  # kubeadm may choke on these.
    keys = [change.path[0] for change in changes(old, new)]
    if goal.selector and (set(keys) - {"kubelet"} or goal.files):
        raise InputError("--selector is for kubelet settings alone. Make other changes without it.")

    def chosen(node: Node) -> bool:
        return selector.matches(selector.parse(goal.selector), node.labels)

    if not any(map(chosen, listed.nodes)):
        raise InputError(f"No node matches {goal.selector!r}. Check the selector.")
    kubelets = bool(goal.selector) or goal.roll_out or "kubelet" in keys
    snapshot = await observe(access, lambda node: kubelets and chosen(node))
    if join and await join_jobs(access, list(snapshot.nodes)):
        return await survey_settings(access, goal, patches)
    require_control_plane(snapshot)
    require_one_version(snapshot)
    snapshot = await with_renders(
        access, replace(snapshot, patches=dict(patches)), addons_of(snapshot)
    )

    own: dict[str, Document] = {}
    if goal.selector:
        for node in filter(chosen, snapshot.nodes):
            if made := snapshot.renders[request.target].files.get(node.name):
                base = read_render(KUBELET, made[KUBELET].patched)
                edited = goal.edit(replace(old, kubelet=base)).kubelet
                own[node.name] = apply_edits(edited, goal.on_nodes.get(node.name, ()))
        new = old
    renderer = Renderer(access, snapshot, request.target, new.cluster, new.kubelet)
    proposal = await _propose(access, snapshot, goal, (old, new), renderer, own)
    plan, questions = draft_reconfigure(snapshot, request, proposal)
    if not plan.hops:
        return snapshot, proposal, plan
    access.working("", "checking the values against the real binaries")
    proof = await prove(access, snapshot, request.target, questions, exact=True, renderer=renderer)
    obstacles = await read_obstacles(access, snapshot, plan)
    snapshot = replace(snapshot, proofs={request.target: proof}, obstacles=obstacles)
    return snapshot, proposal, draft_reconfigure(snapshot, request, proposal)[0]


async def reconfigure(
    access: Access,
    goal: Goal,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Approve,
    interrupt: Interrupt | None = None,
    trial: tuple[int, Callable[[str], Awaitable[bool]]] | None = None,
) -> Plan:
    """`trial` has the seconds for the first node's trial, and asks whether to keep it."""
    await await_turn(access)
    snapshot, proposal, plan = await survey_settings(access, goal, patches, join=True)
    require_unblocked(plan.findings)
    if trial and plan.hops:
        plan = replace(plan, hops=(_on_trial(plan.hops[0], trial[0]),))
    if not await approve(plan):
        raise RefusedError("The change was not approved.")
    fresh = _revision(snapshot, goal, proposal)
    earlier = resumed(snapshot, fresh)
    if not plan.hops:
        await restore_balancer(access, limits)
        if not earlier:
            return plan

    # What others have stored has no old value here to go back to.
    revision = earlier or (fresh if fresh.replaced or changes(fresh.old, fresh.new) else None)
    run = Run(access, snapshot, limits, plan.request.waives, keeps=trial[1] if trial else None)
    async with running(run, "reconfigure", interrupt), recorded(run, revision):
        for hop in plan.hops:
            try:
                await run_steps(run, hop.steps)
            except PausedError:
                raise
            except KubehopError as error:
                await _take_back(run, undo(snapshot, hop, run.finished, proposal.digests), error)
                raise
    return plan


async def _take_back(run: Run, steps: list[Step], cause: KubehopError) -> None:
    if not steps or run.unsound:
        return
    run.access.warn("", "taking the change back everywhere")
    run.limits, run.stop_reason = changed(run.limits, until=None, windows=(), gates=()), ""
    try:
        await run_steps(run, steps)
    except KubehopError as error:
        raise RefusedError(f"{cause}\nTaking it back failed too: {error}") from None
    run.changed = False
    cause.args = (f"{cause}\nAll that this run had changed was taken back.",)


def _request(snapshot: Snapshot, goal: Goal) -> Request:
    return Request(
        stored_version(snapshot),
        selector=goal.selector,
        drop_edits=goal.drop_edits,
        waivers=goal.waivers,
    )


def _edited(goal: Goal, old: Settings) -> Settings:
    new = goal.edit(old)
    mounts = goal.roll_out or needed_paths(old.cluster) != needed_paths(new.cluster)
    return replace(new, cluster=with_mounts(new.cluster)) if mounts else new


async def _propose(
    access: Access,
    snapshot: Snapshot,
    goal: Goal,
    settings: tuple[Settings, Settings],
    renderer: Renderer,
    own: Mapping[str, Document],
) -> Proposal:
    old, new = settings
    nodes = snapshot.control_planes
    sends = {
        node.name: (
            *(Send(path, digest(text), text) for path, text in goal.files.items()),
            *(Send(path, kept, None) for path, kept in goal.restore.get(node.name, {}).items()),
        )
        for node in nodes
    }
    needed = {need.host_path for need in needed_paths(new.cluster) if not need.written}
    digests = await concurrently(
        file_digests(access.host(node), needed | {send.path for send in sends[node.name]})
        for node in nodes
    )
    bare = Renderer(access, snapshot, stored_version(snapshot), without_extras(old.cluster))
    render, plain = await concurrently([renderer.everything(), bare.everything()])
    return Proposal(
        old,
        new,
        _with_own_kubelets(render, own),
        plain,
        goal.roll_out,
        own,
        sends,
        {node.name: found for node, found in zip(nodes, digests, strict=True)},
    )


def _with_own_kubelets(render: Render, own: Mapping[str, Document]) -> Render:
    made = {name: Rendered(*[yamlio.dump(config)] * 2) for name, config in own.items()}
    files = {
        n: each | ({KUBELET: made[n]} if n in made else {}) for n, each in render.files.items()
    }
    return replace(render, files=files)


def _on_trial(hop: Hop, seconds: int) -> Hop:
    first, *rest = hop.steps
    if isinstance(first, Swap):
        first = replace(first, trial=seconds)
    elif isinstance(first, Roll) and first.swap:
        first = replace(first, swap=replace(first.swap, trial=seconds))
    else:
        raise InputError("--try needs a change to a node's files. Leave it out for this one.")
    return replace(hop, steps=(first, *rest))


def _revision(snapshot: Snapshot, goal: Goal, proposal: Proposal) -> Revision:
    old, new = proposal.old, proposal.new
    on_nodes = {}
    for name, document in proposal.kubelets.items():
        made = snapshot.renders[stored_version(snapshot)].files[name][KUBELET]
        base = read_render(KUBELET, made.patched)
        if found := compare(base, document):
            on_nodes[name] = tuple(found)
            old, new = replace(old, kubelet=base), replace(new, kubelet=document)  # One, to show.
    history = history_of(snapshot)
    return Revision(
        number=history[-1].number + 1 if history else 1,
        at=f"{snapshot.taken:%Y-%m-%dT%H:%M:%SZ}",
        by=f"{getpass.getuser()}@{socket.gethostname()}",
        title=goal.title,
        selector=goal.selector,
        old=old,
        new=new,
        replaced={
            node: {send.path: proposal.digests[node][send.path] for send in sends}
            for node, sends in proposal.sends.items()
            if sends
        },
        on_nodes=on_nodes,
    )
