"""Upgrade the addons that kubeadm manages, with their hand edits, and record which those are."""

from typing import Literal

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.config.convert import api_of
from kubehop.diff.pods import image_version
from kubehop.facts.ownership import SECTIONS, WORKLOADS
from kubehop.facts.versions import choices_object, choices_of, stored_version
from kubehop.model import layout
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Change
from kubehop.model.planning.steps import SwitchAddons, Update
from kubehop.plan.builder import HopBuilder
from kubehop.plan.edits.corefile import with_corefile_stamp, with_release_changes
from kubehop.plan.edits.find import ADDON_OBJECTS, CLUSTER, edit_id
from kubehop.plan.nodes.rejections import guard_gates
from kubehop.plan.phases import STORE
from kubehop.releases.catalog import release


def plan_addons(hop: HopBuilder) -> None:
    """Add the steps that bring CoreDNS and kube-proxy to this hop's release."""
    builder = hop.builder
    for name, addon in builder.addons.items():
        if addon.state != "managed" or not hop.phases.runs(f"addon/{name}"):
            continue
        if not update_addon(hop, name):
            continue
        if any(node.apiserver != hop.version for node in hop.state.versions.control_planes):
            hop.block(
                checks.PHASE_SELECTION,
                f"addon/{name}",
                f"An addon moves only after the last API server runs {hop.version}.",
                "Skip it too, or let control-plane/apiserver run.",
            )
        if name == "kube-proxy":
            config = builder.snapshot.data(layout.PROXY_CONFIG).get("config.conf", "{}")
            guard_gates(hop, name, yamlio.load(config, name).get("featureGates") or {})
            hop.state.proxy = image_version(hop.state.documents[CLUSTER, layout.PROXY], name)
        elif _has_edited_corefile(hop):
            hop.notes.append(
                "CoreDNS keeps your edits to the Corefile. If the new CoreDNS does not start with "
                "them, the old Deployment is put back."
            )


def update_addon(hop: HopBuilder, name: str) -> bool:
    """Plan the updates of one addon's objects. Returns whether any of them changes."""
    builder, count = hop.builder, len(hop.steps)
    if builder.tracked[CLUSTER, WORKLOADS[name]].writer > hop.version:
        return False
    for key in ADDON_OBJECTS[name]:
        if before := hop.state.documents.get((CLUSTER, key)):
            carried = hop.carry(CLUSTER, key)
            if hop.why == "release" and key == layout.COREFILE:
                carried = with_release_changes(hop, carried)
            elif hop.why == "release" and key == layout.COREDNS:
                carried = with_corefile_stamp(hop, carried)
            if hop.take(CLUSTER, key, carried):
                hop.steps.append(Update(key, before, carried.wanted))
    return len(hop.steps) > count


def _has_edited_corefile(hop: HopBuilder) -> bool:
    tracked = hop.builder.tracked.get((CLUSTER, layout.COREFILE))
    edits = (*tracked.edits, *tracked.traces) if tracked else ()
    return any(
        edit.path == ("data", "Corefile")
        and edit_id(layout.COREFILE, edit) not in hop.builder.request.drop_edits
        for edit in edits
    )


def record_addons(hop: HopBuilder) -> None:
    """Tell kubeadm-config which addons are not kubeadm's, so that plain kubeadm leaves them too."""
    builder = hop.builder
    cluster = builder.snapshot.cluster_configuration
    rewritten = hop.state.stored != stored_version(builder.snapshot)
    api = release(hop.state.stored).stored_config_api if rewritten else api_of(cluster)
    if api != "v1beta4" or not hop.phases.runs(STORE):
        return
    switches: dict[Literal["dns", "proxy"], bool] = {}
    for name, addon in builder.addons.items():
        section, disabled = SECTIONS[name], addon.state != "managed"
        now = hop.state.switches.get(section, bool((cluster.get(section) or {}).get("disabled")))
        if now != disabled:
            hop.state.switches[section] = switches[section] = disabled
            change = Change((section, "disabled"), f"{section}.disabled", now, disabled, "config")
            head = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration"}
            old = {**head, section: {"disabled": now}}
            new = {**head, section: {"disabled": disabled}}
            hop.show(CLUSTER, layout.KUBEADM_CONFIG, old, new, [change])
    if switches:
        hop.steps.append(SwitchAddons(switches))


def record_overrules(hop: HopBuilder) -> None:
    """Store the --addon choices in the cluster, so that nobody has to remember the option."""
    snapshot = hop.builder.snapshot
    stored = choices_of(snapshot)
    merged = {**stored.addons, **hop.builder.request.addons}
    wanted = replace(stored, addons={n: state for n, state in merged.items() if state != "auto"})
    if wanted != stored:
        before = snapshot.objects.get(layout.CHOICES, {})
        hop.steps.append(Update(layout.CHOICES, before, before | choices_object(wanted)))
        hop.notes.append("The --addon choices are stored in the cluster.")
