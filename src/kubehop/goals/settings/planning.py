"""Before a change of settings: observe, render and prove, up to a plan."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.health import require_control_plane
from kubehop.checks.hosts.modules import new_modules
from kubehop.checks.waivers import apply_waivers
from kubehop.concurrently import concurrently
from kubehop.config.changes.effects import effects
from kubehop.config.files import needed_paths, with_mounts
from kubehop.config.settings import Settings, changes, require_valid
from kubehop.engine.approval import require_unblocked
from kubehop.engine.goal import Planned
from kubehop.errors import InputError, RefusedError
from kubehop.facts.membership import without_unread
from kubehop.facts.ownership import addons_of
from kubehop.facts.versions import require_one_version, stored_version
from kubehop.host.inspect import file_digests
from kubehop.host.whoami import operator
from kubehop.model import selector
from kubehop.model.cluster.snapshot import Render, Rendered, Snapshot
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.planning.request import Request
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.binaries import ask_binaries
from kubehop.observe.cluster import observe, read_api
from kubehop.observe.dry_starts import read_verdicts
from kubehop.observe.encryption import read_encryption
from kubehop.observe.hosts.environment import read_host_environment
from kubehop.observe.renders import Renderer, with_renders
from kubehop.observe.workloads import with_workloads
from kubehop.plan.settings.former import Former, former_settings
from kubehop.plan.settings.history import (
    HandEdit,
    Revision,
    open_changes,
    redone_on,
    settings_of,
    unfinished,
)
from kubehop.plan.settings.pending import without_extras
from kubehop.plan.settings.places import is_under, names
from kubehop.plan.settings.planner import PlanAndQueries, Proposal, plan_settings
from kubehop.plan.settings.request import SettingsRequest, finishing
from kubehop.plan.settings.revision import check_takeover, kubelet_before, revision_of, sends_to
from kubehop.plan.settings.unfinished import settings_before, settings_in_play, unfinished_change

_WORKERS_KEYS = ("kubelet", "imageRepository", "dns", "kubeProxy.mode", "kubeProxy.ipvs.scheduler")


@dataclass(frozen=True)
class PlannedSettings(Planned):
    proposal: Proposal
    revision: Revision
    """What the history is to say. It starts from before any unfinished change."""

    @property
    def has_work(self) -> bool:
        """A plan with no step may still close an unfinished change."""
        return bool(self.plan.hops or unfinished(self.snapshot))


async def observe_for_settings(access: Access, asked: SettingsRequest) -> Snapshot:
    """Read the cluster. Workers are logged in to only if the change can reach them."""
    listed = await read_api(access.api)
    goal, new = _checked(listed, asked)
    chosen = _chosen(listed, goal)
    workers = _reaches_workers(listed, goal, new)
    snapshot = await observe(access, lambda node: workers and node.name in chosen)
    moved = changes(settings_of(listed), settings_of(snapshot))
    if moved or open_changes(snapshot) != open_changes(listed):
        raise RefusedError("The settings changed while they were read. Run the command again.")
    return snapshot


def _checked(snapshot: Snapshot, asked: SettingsRequest) -> tuple[SettingsRequest, Settings]:
    """Return what is asked of this cluster and the new settings, unless they are refused."""
    asked.require_current(snapshot)
    goal = finishing(snapshot, asked)
    _require_same_nodes(snapshot, goal)
    old, new = settings_of(snapshot), _edited(goal, settings_before(snapshot))
    # Before anything is rendered, since kubeadm may fail on these.
    require_unblocked(apply_waivers(effects(old, new).refusals, _request(snapshot, goal)))
    sections = {change.path[0] for change in changes(old, new)}
    if goal.selector and (sections - {"kubelet"} or goal.files):
        raise InputError("--selector is for kubelet settings alone. Make other changes without it.")
    return goal, new


async def plan_change(
    access: Access, snapshot: Snapshot, asked: SettingsRequest, patches: Mapping[str, str]
) -> PlannedSettings:
    """Let kubeadm render the old and the new settings, and plan the way between them."""
    goal, new = _checked(snapshot, asked)
    old, request, chosen = settings_of(snapshot), _request(snapshot, goal), _chosen(snapshot, goal)
    if not goal.selector or not any(node.name in chosen for node in snapshot.control_planes):
        snapshot = without_unread(snapshot)  # The plan is blocked if it needs such a node.
    require_control_plane(snapshot)
    require_one_version(snapshot)
    snapshot = await with_renders(
        access, replace(snapshot, patches=dict(patches)), addons_of(snapshot)
    )

    own = _own_kubelets(snapshot, goal, chosen) if goal.selector else {}
    new = old if goal.selector else new
    renderer = Renderer(access, snapshot, request.target, new.cluster, new.kubelet)
    proposal = await _propose(access, snapshot, goal, (old, new), renderer, own)
    drafted = plan_settings(snapshot, request, proposal)
    revision = revision_of(snapshot, goal, proposal, drafted, operator())
    _tell_idle_keys(snapshot, goal, revision)
    takeover = check_takeover(snapshot, goal, revision)
    require_unblocked(takeover)
    if drafted.plan.hops:
        snapshot = await _with_answers(access, snapshot, drafted, renderer)
        drafted = plan_settings(snapshot, request, proposal)
    plan = replace(drafted.plan, findings=(*drafted.plan.findings, *takeover))
    return PlannedSettings(snapshot, plan, proposal, revision, images_from=proposal.new.cluster)


async def _with_answers(
    access: Access, snapshot: Snapshot, drafted: PlanAndQueries, renderer: Renderer
) -> Snapshot:
    """Add what the real binaries, the workloads, etcd and the registries say of a first plan."""
    plan, version = drafted.plan, drafted.plan.request.target
    access.working("", "checking the values against the real binaries")
    proof = await ask_binaries(
        access, snapshot, version, drafted.questions, exact=True, renderer=renderer
    )
    snapshot = replace(await with_workloads(access, snapshot, plan), proofs={version: proof})
    asks_hosts = plan.stages or new_modules(snapshot, plan.hops)
    return replace(
        snapshot,
        verdicts=await read_verdicts(access, snapshot, plan.hops, {version: drafted.questions}),
        encryption=await read_encryption(access, snapshot, plan),
        surroundings=await read_host_environment(access, snapshot, plan) if asks_hosts else None,
    )


def _require_same_nodes(snapshot: Snapshot, goal: SettingsRequest) -> None:
    begun, finding = unfinished(snapshot), unfinished_change(snapshot)
    if begun and finding and begun.selector != goal.selector:
        require_unblocked([finding])


def _chosen(snapshot: Snapshot, goal: SettingsRequest) -> set[str]:
    """Return the nodes that match the selector, and those that the change has reached already."""
    wanted = selector.parse(goal.selector)
    chosen = {node.name for node in snapshot.nodes if selector.matches(wanted, node.labels)}
    chosen.update(*(each.on_nodes for each in (*open_changes(snapshot), *goal.replays)))
    if not chosen:
        raise InputError(f"No node matches {goal.selector!r}. Check the selector.")
    return chosen


def _reaches_workers(snapshot: Snapshot, goal: SettingsRequest, new: Settings) -> bool:
    """Whether kubelets may change, or an addon may need another image or kernel module."""
    earlier = (*open_changes(snapshot), *goal.replays)
    olds = (settings_of(snapshot), *settings_in_play(snapshot))
    keys = {*goal.keys, *(change.label for old in olds for change in changes(old, new))}
    edits = (edit for each in earlier for edit in (*each.removed_edits, *each.restored_edits))
    return (
        bool(goal.selector or goal.roll_out)
        or any(is_under(key, _WORKERS_KEYS) for key in keys)
        or any(edit.target not in STATIC_PODS for edit in edits)
    )


def _own_kubelets(
    snapshot: Snapshot, goal: SettingsRequest, chosen: Collection[str]
) -> dict[str, Document]:
    """Return the new configuration of each node that the selector chose."""
    stored, wanted, own = settings_of(snapshot), selector.parse(goal.selector), {}
    for node in (node for node in snapshot.nodes if node.machine and node.name in chosen):
        config = kubelet_before(snapshot, node.name)
        if selector.matches(wanted, node.labels):
            after = goal.edit(before := replace(stored, kubelet=config))
            require_valid(before, after)
            config = after.kubelet
        own[node.name] = redone_on(node.name, goal.replays, config)
    return own


def _tell_idle_keys(snapshot: Snapshot, goal: SettingsRequest, revision: Revision) -> None:
    nodes = {node.name: node for node in snapshot.nodes}
    changed = [
        change.label
        for each in (revision, *open_changes(snapshot))
        for change in changes(each.old, each.new)
    ]

    def removes(key: str, edit: HandEdit) -> bool:
        node = nodes.get(edit.nodes[0])
        live = node.document(edit.target) if node else snapshot.objects.get(edit.target)
        return names([key], edit.target, edit.edit, live or {})

    for key in goal.keys:
        busy = any(is_under(each, [key]) for each in changed)
        if not busy and not any(removes(key, edit) for edit in revision.removed_edits):
            goal.on_idle_key(revision.old, key)


def _request(snapshot: Snapshot, goal: SettingsRequest) -> Request:
    return Request(
        stored_version(snapshot),
        selector=goal.selector,
        drop_edits=goal.drop_edits,
        waivers=goal.waivers,
    )


def _edited(goal: SettingsRequest, old: Settings) -> Settings:
    new = goal.edit(old)
    # A rollback stores exactly what was there, even where a hand-made mount served a flag.
    is_new = not goal.replays
    if is_new and not goal.selector:  # With one, each chosen node's own config is judged.
        require_valid(old, new)
    mounts = goal.roll_out or (is_new and needed_paths(old.cluster) != needed_paths(new.cluster))
    return replace(new, cluster=with_mounts(new.cluster)) if mounts else new


async def _propose(
    access: Access,
    snapshot: Snapshot,
    goal: SettingsRequest,
    settings: tuple[Settings, Settings],
    renderer: Renderer,
    own: Mapping[str, Document],
) -> Proposal:
    old, new = settings
    nodes = snapshot.control_planes
    sends = {node.name: sends_to(snapshot, goal, node.name) for node in nodes}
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
        {node.name: by_path for node, by_path in zip(nodes, digests, strict=True)},
        before=snapshot.unfinished[0] if snapshot.unfinished else None,
        keys=goal.keys,
        replays=goal.replays,
        former=await _former(access, snapshot, plain, new) if goal.roll_out else None,
    )


async def _former(access: Access, snapshot: Snapshot, bare: Render, new: Settings) -> Former | None:
    """Render the settings that the nodes still run, if somebody has edited a ConfigMap."""
    settings = former_settings(snapshot, bare)
    if not changes(settings, settings_before(snapshot)):
        return None
    require_valid(settings, new)
    version = stored_version(snapshot)
    renderer = Renderer(access, snapshot, version, settings.cluster, settings.kubelet)
    return Former(settings, await renderer.everything())


def _with_own_kubelets(render: Render, own: Mapping[str, Document]) -> Render:
    texts = {name: yamlio.dump(config) for name, config in own.items()}
    configs = {name: Rendered(text, text) for name, text in texts.items()}
    files = {
        n: each | ({KUBELET: configs[n]} if n in configs else {})
        for n, each in render.files.items()
    }
    return replace(render, files=files)
