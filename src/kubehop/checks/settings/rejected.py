"""Checks for removed settings in the places that no binary is asked about.

`plan/nodes/rejections.py` checks the command lines of the static pods and the kubelet.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.settings.origins import kubelet_files, kubelet_fix, naming
from kubehop.checks.settings.retired import retired_entries, retired_flag, retired_values
from kubehop.config.convert import SECTION_OF, SECTIONS, extra_args
from kubehop.diff.kubelet_overrides import drop_ins, with_drop_ins
from kubehop.diff.pods import argv, flags
from kubehop.diff.shapes.flags import kubelet_flags, parse_flags
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot, parsed
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm, Swap, Update
from kubehop.model.version import Version
from kubehop.releases.catalog import removals

_PROXY = "kube-proxy"

_Found = Iterator[tuple[str, Finding]]
"""Each finding with the setting that it is about."""


def check_rejected(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Report each removed setting once, at the first hop where it matters."""
    first: dict[tuple[str, str], Finding] = {}
    for hop in hops:
        for setting, finding in _at_hop(snapshot, hop):
            first.setdefault((finding.subject, setting), replace(finding, hop=hop.version))
    yield from first.values()


def _at_hop(snapshot: Snapshot, hop: Hop) -> _Found:
    nodes = {node.name: node for node in snapshot.nodes}
    for step in hop.all_steps:
        match step:
            case Confirm():
                yield from _kubeadm_gates(snapshot, hop.version)
                yield from _idle_arguments(snapshot, hop.version)
            case Update(key=layout.PROXY):
                yield from _proxy_flags(step, hop.version)
                yield from _proxy_config(snapshot, hop.version)
            case Swap(kubelet=Version()):
                yield from _kubelet_config(nodes[step.node], step)
                yield from _idle_kubelet_flags(nodes[step.node], hop.version)


def _kubeadm_gates(snapshot: Snapshot, version: Version) -> _Found:
    gates = snapshot.cluster_configuration.get("featureGates") or {}
    for series, removed in removals(version):
        for gate in (gate for gate in removed.kubeadm_gates if gate in gates):
            message = (
                f"kubeadm has no feature gate {gate} from {series}. An upgrade ignores it, but "
                "kubeadm refuses a config file that names it."
            )
            fix = f"Remove featureGates.{gate} from kubeadm-config."
            yield gate, checks.STALE_SETTING.warning(layout.KUBEADM_CONFIG, message, fix)


def _idle_arguments(snapshot: Snapshot, version: Version) -> _Found:
    """Warn of removed flags that are stored but run on no node. A joining node gets them."""
    for part, section in SECTION_OF.items():
        stored = extra_args(snapshot.cluster_configuration, section)
        live = {
            name for n in snapshot.control_planes for name in flags(n.document(part) or {}, part)
        }
        idle = {f"--{name}": values for name, values in stored.items() if f"--{name}" not in live}
        reasons = {name: retired_flag(part, name, idle[name], version) for name in idle}
        reasons |= {
            name: f"{what}: {why}" for name, what, why in retired_entries(part, idle, version)
        }
        for name, reason in reasons.items():
            if reason:
                key = f"{SECTIONS[section]}.extraArgs.{name[2:]}"
                message = f"{key} would stop {part} {version} on a node that joins: {reason}"
                fix = f"Correct it, or run `kubehop config unset {key}`."
                yield key, checks.STALE_SETTING.warning(layout.KUBEADM_CONFIG, message, fix)


def _proxy_flags(update: Update, version: Version) -> _Found:
    for name, values in parse_flags(argv(update.after, _PROXY)[1:]).items():
        if reason := retired_flag(_PROXY, name, values, version):
            message = f"{_PROXY} {version} rejects {name}: {reason}"
            fix = f"Remove it with `kubectl -n kube-system edit {layout.PROXY}`."
            finding = checks.REJECTED_FLAG.blocker(layout.PROXY, message, fix)
            # The config file's gates take the place of the flag's.
            ignored = name == "--feature-gates" and "--config" in flags(update.after, _PROXY)
            yield name, replace(finding, severity="warning") if ignored else finding


def _proxy_config(snapshot: Snapshot, version: Version) -> _Found:
    try:
        config = yamlio.load(snapshot.data(layout.PROXY_CONFIG).get("config.conf", "{}"), _PROXY)
    except InputError as error:
        fix = "Correct its config.conf."
        yield "", checks.FLAGS_UNCHECKED.warning(layout.PROXY_CONFIG, str(error), fix)
        return
    for value in retired_values(_PROXY, config, version):
        message = f"{_PROXY} {version} does not start with `{value}`."
        fix = f"Change it with `kubehop config set kubeProxy.{value.partition(':')[0]}=VALUE`."
        yield value, checks.REJECTED_SETTING.blocker(layout.PROXY_CONFIG, message, fix)


def _kubelet_config(node: Node, swap: Swap) -> _Found:
    written, path = {write.path: write.text for write in swap.writes}, node.kubelet_config_path
    if not (text := written.get(path) or node.text(path)):
        return
    config = with_drop_ins(node, parsed(text, f"{node.name}:{path}", "KubeletConfiguration"))
    for value in retired_values("kubelet", config, swap.version):
        message = f"kubelet {swap.version} does not start with `{value}`."
        fix = (
            f"Change it with `kubehop config set kubelet.{value.partition(':')[0]}=VALUE`, or in "
            f"{path} if only this node has it."
        )
        for source, drop_in in drop_ins(node).items():
            if value in retired_values("kubelet", drop_in, swap.version):
                fix = f"Change it in {source}, and restart the kubelet."
        subject = f"kubelet on {node.name}"
        yield value, checks.REJECTED_SETTING.blocker(subject, message, fix)


def _idle_kubelet_flags(node: Node, version: Version) -> _Found:
    """Warn of removed flags that are in the kubelet's files, but that it does not run with."""
    running = kubelet_flags(node)
    files = kubelet_files(node)
    files.pop(layout.KUBELET_FLAGS, None)  # The kubelet is asked about all of these.
    if not files:
        return
    for series, removed in removals(version):
        for name in removed.flags_of("kubelet"):
            if name not in running and naming(files, name):
                message = (
                    f"{name} was removed in {series}. The kubelet runs without it, but a restart "
                    "may pick it up."
                )
                subject, fix = f"kubelet on {node.name}", kubelet_fix(node, name)
                yield name, checks.STALE_SETTING.warning(subject, message, fix)
