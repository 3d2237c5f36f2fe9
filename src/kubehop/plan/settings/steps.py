"""A change of settings beyond the static pods: kubelets, addons, and the stored configs."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.health import if_gone
from kubehop.checks.settings.overrides import check_overrides
from kubehop.config.changes.effects import effects
from kubehop.config.settings import Settings
from kubehop.diff.adopt.lasting_patches import with_patches
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits, holds
from kubehop.diff.shapes.shape import Path
from kubehop.facts.versions import stored_version
from kubehop.model import layout, selector
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Roll, Swap, Update, Workers, Write
from kubehop.model.value import Document
from kubehop.plan.builder import HopBuilder
from kubehop.plan.edits.adoption import store
from kubehop.plan.edits.find import CLUSTER, read_render, recorded_patches, stamp_of
from kubehop.plan.nodes.kubelets import state_effects, write_config
from kubehop.plan.settings.places import kubelet_paths
from kubehop.plan.upgrade.addons import update_addon
from kubehop.releases.catalog import release


def plan_kubelets(
    hop: HopBuilder, old: Settings, new: Settings, own: Mapping[str, Document], keys: Sequence[str]
) -> None:
    """Plan the kubelets' restarts, with one worker first and alone.

    `own` has the new configuration of each node that a selector chose.
    """
    chosen = selector.parse(hop.builder.request.selector)
    nodes = [
        node
        for node in hop.builder.snapshot.nodes
        if node.name in own or selector.matches(chosen, node.labels)
    ]
    asked = [*kubelet_paths(keys), *(each.path for each in compare(old.kubelet, new.kubelet))]
    rolls = {node.name: roll for node in nodes if (roll := _roll(hop, node, old, own, asked))}
    for change in compare(old.kubelet, new.kubelet):
        for (name, target), wanted in hop.state.documents.items():
            if target != KUBELET or change.new is None or holds(wanted, change):
                continue
            # A hand edit that is spared, or comes back with a rollback, is meant to differ.
            if not holds(read_render(KUBELET, hop.rendered(name, KUBELET).patched), change):
                message = f"A patch on the node overrides {change.label}."
                hop.warn(checks.SHADOWED, name, message, "Set it there too, with --selector.")
    workers = [roll for name, roll in rolls.items() if not hop.builder.nodes[name].control_plane]
    hop.steps += workers[:1]
    hop.steps += [roll for name, roll in rolls.items() if hop.builder.nodes[name].control_plane]
    if workers[1:]:
        hop.steps.append(Workers(tuple(workers[1:])))


def plan_addon_settings(hop: HopBuilder, old: Settings, new: Settings) -> None:
    """Plan the addons' new ConfigMaps and rollouts. A bad setting stops at the first pod."""
    snapshot = hop.builder.snapshot
    for name, addon in hop.builder.addons.items():
        if addon.state == "managed":
            update_addon(hop, name)
    steps: dict[str, Update | None] = {}
    if new.kube_proxy and old.kube_proxy:
        steps[layout.PROXY] = store(snapshot, layout.PROXY_CONFIG, "config.conf", new.kube_proxy)
    if new.corefile is not None:
        before = snapshot.objects[layout.COREFILE]
        after = before | {"data": before["data"] | {"Corefile": new.corefile}}
        steps[layout.COREDNS] = Update(layout.COREFILE, before, after)
    for workload, key in ((layout.PROXY, layout.PROXY_CONFIG), (layout.COREDNS, layout.COREFILE)):
        if workload not in steps:
            continue
        config_map, step = snapshot.objects[key], steps[workload]
        if step and compare(step.before, step.after):
            hop.show(CLUSTER, key, step.before, step.after)
            config_map = _stamped(step.after, (), stamp_of(step.after))
            hop.steps.append(replace(step, after=config_map))
        # Until the pods carry the ConfigMap's stamp, their restart is owed.
        if owed := (config_map["metadata"].get("annotations") or {}).get(layout.CONFIG_STAMP):
            before = hop.state.documents[CLUSTER, workload]
            after = _stamped(before, ("spec", "template"), owed)
            if after != before:
                hop.steps.append(Update(workload, before, after))


def plan_stored(hop: HopBuilder, new: Settings) -> None:
    """Plan to store the configs. This comes last, so a joining node reads only what has run."""
    for key, entry, document in (
        (layout.SHARED_KUBELET_CONFIG, "kubelet", new.kubelet),
        (layout.KUBEADM_CONFIG, "ClusterConfiguration", new.cluster),
    ):
        if step := store(hop.builder.snapshot, key, entry, document):
            hop.show(CLUSTER, key, step.before, step.after)
            hop.steps.append(step)


def stored_kubelet(snapshot: Snapshot, node: str) -> Document:
    """Return the kubelet config that the stored settings and the node's patches give it."""
    texts = snapshot.renders[stored_version(snapshot)].files[node][KUBELET]
    return read_render(KUBELET, texts.patched)


def _roll(
    hop: HopBuilder, node: Node, old: Settings, own: Mapping[str, Document], asked: Sequence[Path]
) -> Roll | None:
    builder, name = hop.builder, node.name
    if node.unreadable:
        hop.block(checks.NODE_UNREADABLE, name, node.unreadable, f"Fix that. {if_gone(name)}")
    if (name, KUBELET) not in builder.tracked:
        return None
    writes = write_config(hop, node)
    wanted = hop.state.documents[name, KUBELET]
    changed = compare(builder.tracked[name, KUBELET].live, wanted) if writes else []
    builder.findings += check_overrides(node, wanted, [*asked, *(each.path for each in changed)])
    version = hop.state.running[name].kubelet if writes else None
    drain, stale = state_effects(hop, node) if writes else (False, [])
    if name in own:
        base = stored_kubelet(builder.snapshot, name)
        known = effects(replace(old, kubelet=base), replace(old, kubelet=own[name]))
        builder.findings += [*known.refusals, *known.notes]
        writes += _as_patch(hop, node, base, own[name])
    swap = Swap(name, hop.version, (*writes, *stale), kubelet=version) if writes else None
    # A run that was cut off may have left its cordon on a node that is done.
    uncordon = drain or (name in hop.state.cordoned and node.ready and node.kubelet == hop.version)
    return Roll(name, None, drain, swap, uncordon) if swap or uncordon else None


def _as_patch(hop: HopBuilder, node: Node, base: Document, wanted: Document) -> list[Write]:
    """Write a node's own kubelet settings as a patch, which kubehop and kubeadm both keep.

    The patch is written anew, so a value that is back at the shared one drops out of it.
    """
    if not release(hop.version).kubelet_patch_target:
        message = "kubeadm before 1.25 cannot keep a kubelet setting for one node."
        hop.block(
            checks.SETTING_TOO_NEW, node.name, message, "Set it for all nodes, or upgrade first."
        )
    name = f"{KUBELET}-kubehop+merge.yaml"
    before = recorded_patches(node).get(name)
    fields = {change.path[0] for change in compare(base, wanted)}
    if not fields:
        return []
    fields = fields.union(*yamlio.load_all(before or "", name))
    shared = hop.builder.snapshot.kubelet_configuration
    differing = [change for change in compare(shared, wanted) if change.path[0] in fields]
    after = with_patches({}, KUBELET, differing, wanted).get(name)
    return [hop.write(node, f"{layout.PATCHES}/{name}", after)] if after != before else []


def _stamped(document: Document, under: tuple[str, ...], stamp: str) -> Document:
    path = (*under, "metadata", "annotations", layout.CONFIG_STAMP)
    return apply_edits(document, [Difference(path, "", None, stamp)])
