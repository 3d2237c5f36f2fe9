"""The plan for a change of settings: the same carrying and the same swaps, at one version."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubehop.checks.drains import check_drains
from kubehop.checks.files import check_files
from kubehop.checks.health import check_health
from kubehop.checks.waivers import settle
from kubehop.config.convert import SECTION_OF
from kubehop.config.effects import effects
from kubehop.config.files import needed_paths
from kubehop.config.settings import Settings
from kubehop.diff.compare import compare
from kubehop.diff.merge import conflicts
from kubehop.diff.pods import flags, host_path
from kubehop.model.difference import Difference
from kubehop.model.layout import APISERVER, ETCD, STATIC_PODS
from kubehop.model.machine import signer_of
from kubehop.model.plan import Plan
from kubehop.model.request import Request
from kubehop.model.route import Route
from kubehop.model.snapshot import Node, Render, Snapshot
from kubehop.model.steps import Send, Swap
from kubehop.model.value import Document
from kubehop.plan.certificates import USERS, to_reissue
from kubehop.plan.draft import Draft, HopDraft, Questions
from kubehop.plan.edits import list_edits, read_render, rendered, unknown_edits
from kubehop.plan.pending import pending, rebased
from kubehop.plan.settings_steps import plan_addon_settings, plan_kubelets, plan_stored
from kubehop.plan.static_pods import (
    changes_etcd_minor,
    in_swap_order,
    note_outage,
    with_dependents,
    write_manifests,
)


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


def draft_reconfigure(
    snapshot: Snapshot, request: Request, proposal: Proposal
) -> tuple[Plan, Questions]:
    draft = Draft(snapshot, request)
    hop = HopDraft(draft, request.target, proposal.render, why="config")
    _rebase(hop, proposal)
    if request.selector:
        plan_kubelets(hop, proposal.old, proposal.new, proposal.kubelets)
    else:
        nodes = in_swap_order(snapshot.control_planes)
        hop.steps += filter(None, (_swap(hop, node, proposal) for node in nodes))
        plan_kubelets(hop, proposal.old, proposal.new, {})
        plan_addon_settings(hop, proposal.old, proposal.new)
        plan_stored(hop, proposal.new)
    note_outage(hop)
    if any(proposal.sends.values()):
        hop.notes.append("A control-plane node that joins later needs the sent files first.")

    hops = (hop.finish(),) if hop.steps else ()
    known = effects(proposal.old, proposal.new)
    edits = tuple(list_edits(snapshot, draft.tracked))
    findings = [
        *known.refusals,
        *known.notes,
        *check_health(snapshot, blocking=bool(hops)),
        *check_files(snapshot, hops),
        *check_drains(snapshot, hops),
        *draft.findings,
        *unknown_edits(request, edits),
    ]
    plan = Plan(
        snapshot.uid,
        request,
        Route((), 0, 0, ()),
        stages=(),
        hops=hops,
        edits=edits,
        addons=tuple(draft.addons.values()),
        skipped=(),
        findings=tuple(settle(findings, request)),
    )
    return plan, draft.questions[request.target]


def _rebase(hop: HopDraft, proposal: Proposal) -> None:
    """A pending setting gives way when it is rolled out, and when the change is to that setting."""
    draft = hop.draft
    waiting = pending(draft.snapshot, draft.tracked, proposal.bare)
    for (node, target), tracked in draft.tracked.items():
        made = rendered(draft.snapshot.renders[hop.version], node, target)
        stock = read_render(target, made.patched) if made else tracked.base
        dropped = waiting.get((node, target), [])
        if not proposal.roll_out:
            proposed = read_render(target, hop.made(node, target).patched)
            dropped = [edit for edit, _ in conflicts(dropped, stock, proposed)]
        draft.tracked[node, target] = rebased(tracked, stock, dropped)


def _swap(hop: HopDraft, node: Node, proposal: Proposal) -> Swap | None:
    parts = [part for part in STATIC_PODS if (node.name, part) in hop.draft.tracked]
    before = {part: hop.draft.documents[node.name, part] for part in parts}
    writes = write_manifests(hop, node, parts)
    reissue = to_reissue(node, proposal.old.cluster, proposal.new.cluster, proposal.roll_out)
    for name in reissue:
        if node.machine and signer_of(name) not in node.machine.signers:
            message = f"The key that signs {name} is not on the node."
            hop.block("ExternalCA", node.name, message, "Put one with the new names there first.")

    present = proposal.digests.get(node.name, {})
    sends = tuple(s for s in proposal.sends.get(node.name, ()) if present.get(s.path) != s.digest)
    for send in sends:
        old, new = (
            None if d == "absent" else f"sha256:{d[:12]}" for d in (present[send.path], send.digest)
        )
        hop.show(node.name, send.path, {"content": old}, {"content": new})
    keys = flags(before[APISERVER], APISERVER).get("--encryption-provider-config")
    if keys and host_path(before[APISERVER], APISERVER, keys) in [send.path for send in sends]:
        hop.block(
            "UnreadableData",
            f"{APISERVER} on {node.name}",
            "The encryption config would be replaced. What a missing key has encrypted is lost.",
            "See that the new file has every key that is in use.",
            waivable=True,
        )
    restart = {*writes, *(USERS[name] for name in reissue)}
    for part in parts:
        manifest = hop.draft.documents[node.name, part]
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
        and changes_etcd_minor(before[ETCD], hop.draft.documents[node.name, ETCD]),
    )


def _reads(manifest: Document, part: str, path: str) -> bool:
    """By a flag, or as a neighbour in a folder that was mounted for such a file."""
    named = [host_path(manifest, part, v) for v in flags(manifest, part).values() if v[:1] == "/"]
    folder = path.rpartition("/")[0]
    shared = folder in ("/etc/kubernetes", "/etc/kubernetes/pki")
    return path in named or (
        not shared and any(n and n.rpartition("/")[0] == folder for n in named)
    )


def _require_files(
    hop: HopDraft, node: Node, part: str, changes: list[Difference], proposal: Proposal
) -> None:
    sent = {send.path: send.digest for send in proposal.sends.get(node.name, ())}
    digests = {**proposal.digests.get(node.name, {}), **sent}
    changed = {change.path[-1] for change in changes}
    for need in needed_paths(proposal.new.cluster):
        mine = need.section == SECTION_OF[part] and f"--{need.flag}" in changed and not need.written
        if mine and digests.get(need.host_path) == "absent":
            hop.block(
                "MissingFile",
                f"{part} on {node.name}",
                f"--{need.flag} names {need.host_path}, which is not on the node.",
                f"Send it with --file {need.host_path}=LOCAL_FILE.",
            )
