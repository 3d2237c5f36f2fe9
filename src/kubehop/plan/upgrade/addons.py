"""Managed addons move once, with their hand edits. Of the others, only the choice is recorded."""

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
from kubehop.plan.edits.find import ADDON_OBJECTS, CLUSTER
from kubehop.plan.nodes.rejections import guard_gates
from kubehop.plan.phases import STORE
from kubehop.releases.catalog import release


def plan_addons(hop: HopBuilder) -> None:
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
        elif (corefile := builder.tracked.get((CLUSTER, layout.COREFILE))) and any(
            edit.path == ("data", "Corefile") for edit in (*corefile.edits, *corefile.traces)
        ):
            hop.notes.append(
                "The Corefile is yours and stays as it is. If the new CoreDNS rejects it, the old "
                "Deployment is put back."
            )


def update_addon(hop: HopBuilder, name: str) -> bool:
    """Whether any of its objects changes."""
    builder, count = hop.builder, len(hop.steps)
    if builder.tracked[CLUSTER, WORKLOADS[name]].writer > hop.version:
        return False
    for key in ADDON_OBJECTS[name]:
        if before := hop.state.documents.get((CLUSTER, key)):
            carried = hop.carry(CLUSTER, key)
            if hop.take(CLUSTER, key, carried):
                hop.steps.append(Update(key, before, carried.wanted))
    return len(hop.steps) > count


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
            sides = (
                {"kind": "ClusterConfiguration", section: {"disabled": v}} for v in (now, disabled)
            )
            old, new = (side | {"apiVersion": "kubeadm.k8s.io/v1beta4"} for side in sides)
            hop.show(CLUSTER, layout.KUBEADM_CONFIG, old, new, [change])
    if switches:
        hop.steps.append(SwitchAddons(switches))


def record_overrules(hop: HopBuilder) -> None:
    """An overrule lasts, so that nobody has to remember the flag."""
    snapshot = hop.builder.snapshot
    stored = choices_of(snapshot)
    merged = {**stored.addons, **hop.builder.request.addons}
    wanted = replace(stored, addons={n: state for n, state in merged.items() if state != "auto"})
    if wanted != stored:
        before = snapshot.objects.get(layout.CHOICES, {})
        hop.steps.append(Update(layout.CHOICES, before, before | choices_object(wanted)))
        hop.notes.append("The --addon choices are stored in the cluster.")
