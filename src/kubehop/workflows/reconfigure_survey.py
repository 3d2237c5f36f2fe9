"""Before a change of settings: observe, render and prove, up to a plan."""

from collections.abc import Mapping

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.health import require_control_plane
from kubehop.checks.waivers import settle
from kubehop.concurrently import concurrently
from kubehop.config.effects import effects
from kubehop.config.files import needed_paths, with_mounts
from kubehop.config.settings import Settings, changes
from kubehop.diff.merge import apply_edits
from kubehop.errors import InputError
from kubehop.host.inspect import file_digests
from kubehop.model import selector
from kubehop.model.layout import KUBELET
from kubehop.model.plan import Plan
from kubehop.model.request import Request
from kubehop.model.snapshot import Node, Render, Rendered, Snapshot
from kubehop.model.steps import Send
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe, read_api
from kubehop.observe.proofs import prove
from kubehop.observe.renders import Renderer, with_renders
from kubehop.observe.workloads import read_obstacles
from kubehop.plan.draft import digest
from kubehop.plan.edits import read_render
from kubehop.plan.goal import Goal
from kubehop.plan.history import settings_of
from kubehop.plan.ownership import addons_of
from kubehop.plan.pending import without_extras
from kubehop.plan.reconfigure import Proposal, draft_reconfigure
from kubehop.plan.versions import require_one_version, stored_version
from kubehop.workflows.execute import (
    join_jobs,
    require_unblocked,
)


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
