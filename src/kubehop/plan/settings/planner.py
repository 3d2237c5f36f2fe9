"""The plan for a change of settings: the same carrying and the same swaps, at one version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from typing import NamedTuple

from msgspec.structs import replace

from kubehop.checks.suite import check_plan
from kubehop.checks.waivers import apply_waivers
from kubehop.config.changes.effects import effects
from kubehop.config.changes.refusals import refusals
from kubehop.config.convert import SECTION_OF
from kubehop.config.files import needed_paths
from kubehop.config.settings import Settings, changes, lookup
from kubehop.diff.compare import compare
from kubehop.diff.pods import flags, host_path
from kubehop.diff.redact import redact_difference
from kubehop.facts.pace import pace_of
from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from kubehop.model.cluster.snapshot import Node, Render, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Edit, Hop, Plan
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import Roll, Send, Swap, Update
from kubehop.model.value import Document
from kubehop.plan.builder import BinaryQueries, HopBuilder, PlanBuilder
from kubehop.plan.certificates import USERS, to_reissue
from kubehop.plan.edits.find import Key, edit_id, list_edits, read_render, rendered, unknown_edits
from kubehop.plan.nodes.etcd_required_patch import last_stop_swap
from kubehop.plan.nodes.static_pods import (
    changes_etcd_minor,
    in_swap_order,
    note_outage,
    with_dependents,
    write_manifests,
)
from kubehop.plan.settings.former import Former
from kubehop.plan.settings.history import (
    HandEdit,
    Revision,
    inverse,
    names_by_hand,
    open_changes,
    redone_on,
)
from kubehop.plan.settings.images import image_stages
from kubehop.plan.settings.pending import Pending, pending, pending_keys, pending_kubelet_fields
from kubehop.plan.settings.places import names
from kubehop.plan.settings.replaced_edits import EditRules, Rebased, Renders, Replay, grouped
from kubehop.plan.settings.steps import plan_addon_settings, plan_kubelets, plan_stored
from kubehop.plan.settings.unfinished import settings_in_play


@dataclass(frozen=True)
class Proposal:
    """New settings, with what was observed for them."""

    old: Settings
    new: Settings
    render: Render
    bare: Render
    """Of the stored config `without_extras`."""
    roll_out: bool
    """Whether stored settings that nodes lack take effect too."""
    kubelets: Mapping[str, Document] = field(default_factory=dict)
    """With a selector, each chosen node's own new configuration."""
    sends: Mapping[str, tuple[Send, ...]] = field(default_factory=dict)
    digests: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By node and path, those of the files that are sent or needed."""
    before: Render | None = None
    """Of the settings before an unfinished change."""
    keys: Sequence[str] = ()
    replays: Sequence[Revision] = ()
    """These two are the goal's."""
    former: Former | None = None
    """Set if this change rolls out an edit of a ConfigMap."""

    @property
    def on_nodes(self) -> Settings:
        """The stored settings, without an edit that the nodes do not run yet."""
        return self.former.settings if self.former else self.old


class PlanAndQueries(NamedTuple):
    plan: Plan
    questions: BinaryQueries
    removed_edits: tuple[HandEdit, ...]
    restored_edits: tuple[HandEdit, ...]
    spared_edits: tuple[HandEdit, ...]


def plan_settings(snapshot: Snapshot, request: Request, proposal: Proposal) -> PlanAndQueries:
    builder = PlanBuilder(snapshot, request)
    hop = HopBuilder(builder, request.target, proposal.render, why="config")
    unknown = unknown_edits(builder.request, list_edits(snapshot, builder.tracked))
    waiting = pending(snapshot, builder.tracked, proposal.bare) if proposal.roll_out else {}
    judged = _judged(proposal, pending_keys(builder.tracked, waiting))
    rebased = _rebase(hop, proposal, waiting)
    if request.selector:
        plan_kubelets(hop, proposal.old, proposal.new, proposal.kubelets, proposal.keys)
    else:
        nodes = in_swap_order(snapshot.control_planes)
        hop.steps += filter(None, (last_stop_swap(hop, node) for node in nodes))
        hop.steps += filter(None, (_swap(hop, node, proposal) for node in nodes))
        plan_kubelets(hop, proposal.old, proposal.new, {}, proposal.keys)
        plan_addon_settings(hop, proposal.old, proposal.new)
        plan_stored(hop, proposal.new)
    note_outage(hop)
    if any(proposal.sends.values()):
        hop.notes.append("A control-plane node that joins later needs the sent files first.")

    hops = (hop.finish(),) if hop.steps else ()
    stages = image_stages(snapshot, hops)
    findings = [
        *judged,
        *check_plan(snapshot, hops, _spares_control_plane(snapshot, hops)),
        *builder.findings,
        *unknown,
    ]
    plan = Plan(
        snapshot.uid,
        request,
        Route((), 0, 0, ()),
        stages=stages,
        hops=hops,
        edits=_listed(builder, rebased),
        addons=tuple(builder.addons.values()),
        skipped=(),
        findings=tuple(apply_waivers(findings, request, hops)),
        control_planes=tuple(node.name for node in snapshot.control_planes),
        pace=pace_of(snapshot),
    )
    return PlanAndQueries(
        plan,
        builder.queries[request.target],
        removed_edits=grouped({key: each.to_restore for key, each in rebased.items()}),
        restored_edits=grouped({key: each.restored for key, each in rebased.items()}),
        spared_edits=grouped({key: each.spared for key, each in rebased.items()}),
    )


def _spares_control_plane(snapshot: Snapshot, hops: Sequence[Hop]) -> bool:
    """Whether a change needs no control-plane node, so that a dead one would miss nothing."""
    names = {node.name for node in snapshot.control_planes}
    shared = (layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG)
    return not any(
        (isinstance(step, Swap | Roll) and step.node in names)
        or (isinstance(step, Update) and step.key in shared)
        for hop in hops
        for step in hop.all_steps
    )


def _judged(proposal: Proposal, rolled_out: Collection[str]) -> list[Finding]:
    """List what the change is refused for or warns of. A roll-out is judged as `config set` is."""
    old, new = proposal.on_nodes, proposal.new
    known = effects(old, new)
    if not proposal.roll_out:
        return [*known.refusals, *known.notes]
    # Where some nodes run the stored value already, it changes only for the others.
    keys = sorted({*rolled_out} - {change.label for change in changes(old, new)})
    partly = tuple(Difference(tuple(key.split(".")), key, None, lookup(new, key)) for key in keys)
    fix = "The ConfigMap differs from the nodes. Edit it, so that it says what they run."
    refused = (*known.refusals, *refusals(new, new, partly))
    return [
        *(replace(each, fix=f"{fix} {each.fix}" if each.waivable else fix) for each in refused),
        *known.notes,
    ]


def _rebase(hop: HopBuilder, proposal: Proposal, waiting: Pending) -> dict[Key, Rebased]:
    """Decide on the hand edits of each document that the change may write."""
    builder, snapshot = hop.builder, hop.builder.snapshot
    undone = list(map(inverse, open_changes(snapshot)))
    rules = EditRules(
        Replay(undone),
        Replay(proposal.replays),
        proposal.keys,
        builder.request.drop_edits,
        pending_kubelet_fields(waiting),
    )
    rebased = {}
    for (node, target), tracked in builder.tracked.items():
        if builder.request.selector and not (target == KUBELET and node in proposal.kubelets):
            continue
        texts = rendered(snapshot.renders[hop.version], node, target)
        stored = read_render(target, texts.patched) if texts else tracked.base
        texts = rendered(proposal.before, node, target)
        before = read_render(target, texts.patched) if texts else stored
        if target == KUBELET:
            before = redone_on(node, undone, before)
        texts = rendered(proposal.former.render, node, target) if proposal.former else None
        former = read_render(target, texts.patched) if texts else None
        proposed = read_render(target, hop.rendered(node, target).patched)
        renders = Renders(stored, before, proposed, former)
        key = node, target
        rebased[key] = rules.rebase(key, tracked, renders, waiting.get(key, ()))
        if target != KUBELET:  # A kubelet's own patch is what a selector makes.
            _require_unpatched(hop, key, proposal.keys)
    builder.tracked |= {key: each.tracked for key, each in rebased.items()}
    return rebased


def _require_unpatched(hop: HopBuilder, key: Key, keys: Sequence[str]) -> None:
    (node, target), tracked = key, hop.builder.tracked[key]
    for edit in tracked.patched:
        if names(keys, target, edit, tracked.base):
            hop.block(
                checks.PATCHED_SETTING,
                f"{target} on {node}" if node else target,
                f"A patch sets {redact_difference(edit).label}, which overrides the stored config.",
                "Take it out of the patch first: in --patches, or with `kubehop drift --adopt "
                f"--drop-edit {edit_id(target, edit)}`.",
            )


def _listed(builder: PlanBuilder, rebased: Mapping[Key, Rebased]) -> tuple[Edit, ...]:
    """List the hand edits that stay, and those that go."""
    going = {
        key: replace_field(each.tracked, edits=tuple(each.removed)) for key, each in rebased.items()
    }
    staying = list_edits(builder.snapshot, builder.tracked)
    return (
        *(edit for edit in staying if edit.id not in builder.request.drop_edits),
        *(replace(edit, dropped=True) for edit in list_edits(builder.snapshot, going)),
    )


def _reissues(snapshot: Snapshot, node: Node, proposal: Proposal) -> dict[str, tuple[str, ...]]:
    """Return, by certificate, the names to reissue it with.

    The node may have the names of the stored settings, or those of an unfinished change.
    """
    wanted: dict[str, tuple[str, ...]] = {}
    by_hand = names_by_hand(node.name, (*open_changes(snapshot), *proposal.replays))
    for old in (proposal.old, *settings_in_play(snapshot)):
        reissue = to_reissue(node, old.cluster, proposal.new.cluster, proposal.roll_out, by_hand)
        for name, hosts in reissue.items():
            wanted[name] = tuple(host for host in hosts if host in wanted.get(name, hosts))
    return wanted


def _swap(hop: HopBuilder, node: Node, proposal: Proposal) -> Swap | None:
    parts = [part for part in STATIC_PODS if (node.name, part) in hop.builder.tracked]
    before = {part: hop.state.documents[node.name, part] for part in parts}
    writes = write_manifests(hop, node, parts)
    reissue = _reissues(hop.builder.snapshot, node, proposal)
    for name in reissue:
        if node.machine and signer_of(name) not in node.machine.signers:
            message = f"The key that signs {name} is not on the node."
            hop.block(
                checks.EXTERNAL_CA,
                node.name,
                message,
                "First put a certificate with the new names on the node.",
            )

    present = proposal.digests.get(node.name, {})
    sends = tuple(s for s in proposal.sends.get(node.name, ()) if present.get(s.path) != s.digest)
    for send in sends:
        old, new = (
            None if d == "absent" else f"sha256:{d[:12]}" for d in (present[send.path], send.digest)
        )
        hop.show(node.name, send.path, {"content": old}, {"content": new})
    restart = {*writes, *(USERS[name] for name in reissue)}
    for part in parts:
        manifest = hop.state.documents[node.name, part]
        if any(_reads(manifest, part, send.path) for send in sends):
            restart.add(part)
        _require_files(hop, node, part, compare(before[part], manifest), proposal)
    if not restart and not sends:
        return None
    return Swap(
        node.name,
        hop.version,
        tuple(writes.values()),
        restart=with_dependents(hop, node, restart),
        reissue=reissue,
        sends=sends,
        keep_etcd=ETCD in writes
        and changes_etcd_minor(before[ETCD], hop.state.documents[node.name, ETCD]),
    )


def _reads(manifest: Document, part: str, path: str) -> bool:
    """Whether a flag of the pod names that file, or another file in the same folder."""
    named = [host_path(manifest, part, v) for v in flags(manifest, part).values() if v[:1] == "/"]
    folder = path.rpartition("/")[0]
    shared = folder in ("/etc/kubernetes", "/etc/kubernetes/pki")
    return path in named or (
        not shared and any(n and n.rpartition("/")[0] == folder for n in named)
    )


def _require_files(
    hop: HopBuilder, node: Node, part: str, changes: list[Difference], proposal: Proposal
) -> None:
    sent = {send.path: send.digest for send in proposal.sends.get(node.name, ())}
    digests = {**proposal.digests.get(node.name, {}), **sent}
    changed = {change.path[-1] for change in changes}
    for need in needed_paths(proposal.new.cluster):
        mine = need.section == SECTION_OF[part] and f"--{need.flag}" in changed and not need.written
        if mine and digests.get(need.host_path) == "absent":
            hop.block(
                checks.MISSING_FILE,
                f"{part} on {node.name}",
                f"--{need.flag} names {need.host_path}, which is not on the node.",
                f"Send it with --file {need.host_path}=LOCAL_FILE.",
            )
