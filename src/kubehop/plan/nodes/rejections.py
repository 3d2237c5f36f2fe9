"""Find the flags and feature gates that a hop's release rejects.

Its binaries are asked. Where they cannot be, the tables in `releases` are used.
"""

import re
import shlex
from collections.abc import Iterable, Mapping

from kubehop.checks.settings.origins import kubelet_files, kubelet_fix, naming
from kubehop.checks.settings.retired import (
    GATES_FLAG,
    entries,
    retired_entries,
    retired_flag,
    retired_gate,
)
from kubehop.config.convert import SECTION_OF, SECTIONS, extra_args
from kubehop.diff.redact import redact
from kubehop.diff.redact.words import redact_flag
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import KUBELET, KUBELET_CONFIG, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check
from kubehop.plan.builder import GATES, HopBuilder


def guard_flags(
    hop: HopBuilder,
    node: Node,
    binary: str,
    own: Mapping[str, Iterable[str]],
    edits: Mapping[str, str],
) -> None:
    """Ask the release's binary about those flags. `edits` has the IDs of the hand-made ones."""
    subject, unasked = f"{binary} on {node.name}", hop.answers.unasked.get(binary)

    def reject(name: str, what: str, reason: object, waivable: bool, entry: str = "") -> None:
        items = (item for value in own[name] for item in value.split(",")) if entry else ()
        rest = ",".join(item for item in items if item.partition("=")[0].strip() != entry)
        check, fix = checks.REJECTED_FLAG, _flag_fix(hop, node, binary, name, rest)
        if name in edits:
            check = checks.EDIT_CONFLICT
            fix = f"Change the edit, or discard it with --drop-edit {edits[name]}."
        _reject(hop, check, subject, binary, what, reason, fix, waivable)

    complaints = hop.answers.rejected.get(binary, {})
    for name, values in own.items():
        hop.builder.queries[hop.version].flags[binary] |= {f"{name}={value}" for value in values}
        for value in values:
            redact_flag(name, value)  # So that it is known where the complaint quotes it.
        if name == GATES_FLAG and (unasked or _by_gate(complaints)):
            if binary == "kubelet":  # `guard_gates` checks those.
                continue
            for gate, on in entries(values).items():
                if reason := _against_gate(hop, binary, gate, on):
                    reject(name, f"the gate {gate}", reason, waivable=bool(unasked), entry=gate)
        elif complaint := complaints.get(name):
            reject(name, name, redact(complaint), waivable=False)
        elif unasked and (reason := retired_flag(binary, name, values, hop.version)):
            reject(name, name, reason, waivable=True)
    for name, entry, reason in retired_entries(binary, own, hop.version):
        reject(name, f"{entry} in {name}", reason, waivable=True, entry=entry)
    if own and unasked:
        _warn_unasked(hop, subject, binary, unasked)


def guard_gates(hop: HopBuilder, subject: str, gates: Mapping[str, object]) -> None:
    """Check feature gates of the kubelet or kube-proxy, by asking the scheduler's binary.

    Those two check their gates only when they really start, and the scheduler knows all gates.
    """
    for gate, value in gates.items():
        on = str(value).lower()
        hop.builder.queries[hop.version].flags[GATES].add(f"{GATES_FLAG}={gate}={on}")
        if reason := _against_gate(hop, GATES, gate, on):
            fix = _gate_fix(hop, subject, gate)
            _reject(
                hop,
                checks.REJECTED_FLAG,
                subject,
                "Kubernetes",
                f"the gate {gate}",
                reason,
                fix,
                True,
            )
    if gates and (reason := hop.answers.unasked.get(GATES)):
        _warn_unasked(hop, subject, SCHEDULER, reason)


def safe(name: str, text: str | None) -> str | None:
    """Redact a flag's value or a path, so that a message may quote it."""
    return text and (redact_flag(name, text) if name.startswith("--") else redact(text))


def _against_gate(hop: HopBuilder, judge: str, gate: str, on: str) -> str | None:
    """Say why the gate is unknown or locked to the other value. None if it is accepted."""
    if judge in hop.answers.unasked:
        return retired_gate(gate, on, hop.version)
    complaints = hop.answers.rejected.get(judge, {})
    if _by_gate(complaints):
        return complaints.get(f"{GATES_FLAG}={gate}={on}")
    complaint = complaints.get(GATES_FLAG, "")
    return complaint if re.search(rf"\b{re.escape(gate)}\b", complaint) else None


def _by_gate(complaints: Mapping[str, str]) -> bool:
    """Whether complaints name single gates. Gates that fail only together share one."""
    return any(key.startswith(f"{GATES_FLAG}=") for key in complaints)


def _reject(
    hop: HopBuilder,
    check: Check,
    subject: str,
    judge: str,
    what: str,
    reason: object,
    fix: str,
    waivable: bool,
) -> None:
    """Block for a rejected setting: at the first hop only, unless a later hop is more certain."""
    if hop.builder.is_new_rejection(subject, what, waivable):
        hop.block(check, subject, f"{judge} {hop.version} rejects {what}: {reason}", fix, waivable)


def _flag_fix(hop: HopBuilder, node: Node, binary: str, name: str, rest: str) -> str:
    """Say how to remove a flag. `rest` is the part of its value that may stay."""
    if binary == "kubelet":
        return kubelet_fix(node, name)
    patches = {
        file: text for file, text in hop.builder.patches(node).items() if file.startswith(binary)
    }
    if files := naming(patches, name):
        return f"Correct the patch {' and '.join(files)}, and pass it with --patches."
    if name[2:] in extra_args(hop.builder.snapshot.cluster_configuration, SECTION_OF[binary]):
        key = f"{SECTIONS[SECTION_OF[binary]]}.extraArgs.{name[2:]}"
        if hop.why == "release":
            command = f"set {key}={shlex.quote(rest)}" if rest else f"unset {key}"
            return f"Take it out of kubeadm-config first: `kubehop config {command}`."
    return "Remove or correct it where it is set, and run this again."


def _gate_fix(hop: HopBuilder, subject: str, gate: str) -> str:
    node = hop.builder.nodes.get(subject.removeprefix("kubelet on "))
    if not node:
        return f"Remove it first: `kubehop config unset kubeProxy.featureGates.{gate}`."
    fixes = []
    if gate in (hop.builder.snapshot.kubelet_configuration.get("featureGates") or {}):
        fixes.append(f"Remove it first: `kubehop config unset kubelet.featureGates.{gate}`.")
    elif gate in (hop.state.documents[node.name, KUBELET].get("featureGates") or {}):
        fixes.append(f"Remove it from {KUBELET_CONFIG}, and from any patch that sets it.")
    if not fixes or naming(kubelet_files(node), gate):
        fixes.append(kubelet_fix(node, gate))
    return " ".join(fixes)


def _warn_unasked(hop: HopBuilder, subject: str, binary: str, reason: str) -> None:
    hop.warn(
        checks.FLAGS_UNCHECKED,
        subject,
        f"{binary} {hop.version} could not be asked whether it accepts your flags, so they were "
        f"checked only against known removals: {reason}",
        "Add that binary to --binaries. A component that fails to start is rolled back.",
    )
