"""Keep an edited Corefile up to date with the stock one, and warn where that is not possible."""

from kubehop.diff.corefile_merge import merge_corefile
from kubehop.diff.merge import apply_edits
from kubehop.diff.pods import release_of, tag
from kubehop.model import layout
from kubehop.model.difference import Difference
from kubehop.model.planning import checks
from kubehop.model.value import Document
from kubehop.plan.builder import HopBuilder
from kubehop.plan.edits.carry import Carried, carry
from kubehop.plan.edits.find import CLUSTER, read_render, stamp_of, was_configured

_TEXT = ("data", "Corefile")
_STAMP = ("metadata", "annotations", layout.CONFIG_STAMP)


def with_release_changes(hop: HopBuilder, carried: Carried) -> Carried:
    """Merge into an edited Corefile what this hop's release changes in the stock one."""
    tracked = hop.builder.tracked[CLUSTER, layout.COREFILE]
    new_stock = _text(read_render(layout.COREFILE, hop.rendered(CLUSTER, layout.COREFILE).patched))
    edited = _text(carried.wanted)
    if edited == new_stock:
        return carried
    merge = merge_corefile(_text(tracked.base), new_stock, edited)
    for missed in merge.missed:
        change = f"to `{missed.stock}`" if missed.stock else "by removing it"
        _warn(
            hop,
            f"kubeadm changes the plugin {missed.plugin} in its Corefile {change}. Your Corefile "
            "differs from kubeadm's there, so it does not get this change.",
        )
    if not merge.merged:
        return carried
    plugins = ", ".join(merge.merged)
    if _runs_another_image(hop):
        _warn(
            hop,
            f"kubeadm changes {plugins} in its Corefile. Your Corefile does not get this change, "
            "because CoreDNS runs an image tag of your choice, which may not understand it.",
        )
        return carried
    wanted = _with(carried.wanted, _TEXT, merge.text)
    if was_configured(tracked.live):  # With the old stamp, the merge would count as a hand edit.
        wanted = _with(wanted, _STAMP, stamp_of(wanted))
    if merge.text != _text(hop.state.documents[CLUSTER, layout.COREFILE]):
        hop.notes.append(
            f"kubeadm {hop.version} changes {plugins} in its Corefile. That change is merged into "
            "your Corefile. Your own lines and comments stay."
        )
    return carried._replace(wanted=wanted)


def with_corefile_stamp(hop: HopBuilder, carried: Carried) -> Carried:
    """Give CoreDNS's pods the stamp of a Corefile that `kubehop config` has set.

    Otherwise the next change of any setting would restart them, as if they had an old Corefile.
    """
    config_map = hop.state.documents.get((CLUSTER, layout.COREFILE))
    if not config_map or not was_configured(config_map):
        return carried
    wanted = _with(carried.wanted, ("spec", "template", *_STAMP), stamp_of(config_map))
    return carried._replace(wanted=wanted)


def _runs_another_image(hop: HopBuilder) -> bool:
    """Whether CoreDNS may stay older than the release's Corefile expects."""
    dns = hop.builder.snapshot.cluster_configuration.get("dns") or {}
    render = hop.rendered(CLUSTER, layout.COREDNS)
    offered = release_of(tag(read_render(layout.COREDNS, render.plain), "coredns"))
    deployment = hop.builder.tracked[CLUSTER, layout.COREDNS]
    wanted = carry(deployment, render, hop.builder.request.drop_edits).wanted
    planned = release_of(tag(wanted, "coredns"))
    return bool(dns.get("imageTag")) or not offered or not planned or planned < offered


def _warn(hop: HopBuilder, message: str) -> None:
    """Warn once, at the first hop that misses the change."""
    if all(finding.message != message for finding in hop.builder.findings):
        fix = "If you want the change, make it after the upgrade with `kubehop config edit`."
        hop.warn(checks.COREFILE_CHANGE_MISSED, layout.COREFILE, message, fix)


def _text(config_map: Document) -> str:
    return str((config_map.get("data") or {}).get("Corefile") or "")


def _with(document: Document, path: tuple[str, ...], value: str) -> Document:
    return apply_edits(document, [Difference(path, "", None, value)])
