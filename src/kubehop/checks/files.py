"""Checks that the files on a node are what runs there, so that a restart changes nothing else."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.hops import first_hops
from kubehop.checks.settings.origins import kubelet_files, naming
from kubehop.diff.kubelet_overrides import drop_in_paths, drop_ins
from kubehop.diff.pods import argv
from kubehop.diff.shapes.flags import parse_flags, read_flags_file
from kubehop.errors import InputError
from kubehop.facts.expiry import KUBELET_CLIENT, kubelet_has_expired
from kubehop.model import layout
from kubehop.model.cluster.machine import Machine, Process
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Swap
from kubehop.model.value import Document

_CLOCK_SLACK = 2  # A process's start is known only to the second, and by two clocks.
_OWN_NAME = re.compile(rf"""\bname"?:\s*["']?({"|".join(STATIC_PODS)})(?![\w.-])""")


def check_files(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    first_swap = first_hops(hops, Swap)
    for node in snapshot.nodes:
        if node.name in first_swap and node.machine:
            for finding in _of_node(snapshot, node, node.machine):
                yield replace(finding, hop=first_swap[node.name])


def _of_node(snapshot: Snapshot, node: Node, machine: Machine) -> Iterator[Finding]:
    yield from stray_manifests(node, machine)
    yield from _twins(node, machine)
    yield from _unparsed(node, machine)
    for path, reason in not_loaded(node).items():
        manifest = path.startswith(layout.MANIFESTS)
        yield checks.NOT_LOADED.finding(
            f"{node.name}:{path}",
            f"This file differs from what is running: {reason}. A restart or a rollback would "
            "load it.",
            "If the file has just changed, wait a minute. Otherwise edit it to match what should "
            "run.",
            blocks=manifest,
        )
    for path in sorted({*drop_in_paths(node)} - drop_ins(node).keys()):
        message = (
            "This file cannot be read as a KubeletConfiguration, so the kubelet may not restart."
        )
        fix = "Correct it, or move it out of the kubelet's --config-dir."
        yield checks.REJECTED_SETTING.blocker(f"{node.name}:{path}", message, fix)
    if kubelet_has_expired(node, snapshot.taken):
        client = machine.certificates[KUBELET_CLIENT]
        yield checks.KUBELET_CERTIFICATE.blocker(
            node.name,
            f"The certificate in kubelet.conf expires at {client.expires:%Y-%m-%d %H:%M} UTC, so "
            "the kubelet could not reach the API server after a restart.",
            "Run `kubehop certs renew`.",
        )
    if not node.control_plane and not node.ready:
        fix = "Fix the node, or leave it out with --selector."
        yield checks.NODE_NOT_READY.blocker(node.name, "The node is not Ready.", fix)


def not_loaded(node: Node) -> dict[str, str]:
    """Find the files that differ from what their process runs with, each with the reason."""
    if not (machine := node.machine):
        return {}
    reasons = {}
    for part in STATIC_PODS:
        if not node.control_plane or not (manifest := node.document(part)):
            continue
        if not (process := machine.processes.get(part)):
            reasons[layout.path_of(part)] = f"no {part} is running"
        elif names := flags_not_running(argv(manifest, part), process.argv):
            reasons[layout.path_of(part)] = f"{part} runs with another {', '.join(names)}"
    if kubelet := machine.processes.get("kubelet"):
        for path in (node.kubelet_config_path, *drop_in_paths(node)):
            if (config := machine.files.get(path)) and is_later(config.modified, kubelet):
                reasons[path] = "it was saved after the kubelet started"
        # Kubespray's unit never reads this file.
        unit_reads_flags = naming(kubelet_files(node), "kubeadm-flags.env")
        if unit_reads_flags and (text := node.text(layout.KUBELET_FLAGS)):
            written = parse_flags(read_flags_file(text, f"{node.name}:kubeadm-flags.env")["args"])
            live = parse_flags(kubelet.argv)
            if names := [n for n, values in written.items() if values[0] not in live.get(n, ())]:
                reasons[layout.KUBELET_FLAGS] = f"the kubelet runs without its {', '.join(names)}"
    return reasons


def is_later(modified: int, process: Process) -> bool:
    """Whether a file was saved after that process had started."""
    return modified > process.started + _CLOCK_SLACK


def flags_not_running(written: Sequence[str], running: Sequence[str]) -> list[str]:
    """List the flags that differ. Skips shell wrappers, and values that the kubelet expands."""
    if not written or written[0].rpartition("/")[2] in ("sh", "bash", "env"):
        return []
    wanted, live = parse_flags(written[1:]), parse_flags(running[1:])
    return [
        name
        for name in sorted(wanted | live)
        if wanted.get(name) != live.get(name) and "$" not in "".join(wanted.get(name, ()))
    ]


def stray_manifests(node: Node, machine: Machine) -> Iterator[Finding]:
    """Block for each extra file that defines a control-plane pod.

    The kubelet loads every file in the manifests folder, whatever its name ends in.
    """
    for path, (namespace, name), pod in other_pods(machine):
        if name not in STATIC_PODS or namespace != "kube-system":
            continue
        message = f"This file defines the pod {name} too, and may run in place of {name}.yaml."
        if _runs(machine, name, pod) and not _runs(machine, name, node.document(name) or {}):
            message = f"This file defines the pod {name} too, and runs in place of {name}.yaml."
        fix = f"Move it out of {layout.MANIFESTS}. Then wait for the kubelet to restart {name}."
        yield checks.STRAY_MANIFEST.blocker(f"{node.name}:{path}", message, fix, waivable=False)


def _unparsed(node: Node, machine: Machine) -> Iterator[Finding]:
    """Report extra files that kubehop cannot parse. The kubelet may still load them."""
    pods = {path for path, _, _ in other_pods(machine)}
    for path, text in _other_files(machine):
        if path in pods or not text.strip():
            continue
        subject, fix = f"{node.name}:{path}", f"Move it out of {layout.MANIFESTS}."
        message = "This file cannot be read as one pod, but the kubelet tries to load it."
        if named := _OWN_NAME.search(text):
            message += f" It may run in place of {named[1]}.yaml."
        yield checks.STRAY_MANIFEST.finding(subject, message, fix, blocks=bool(named))


def _twins(node: Node, machine: Machine) -> Iterator[Finding]:
    """Warn of two files that define one pod, since a restarted kubelet may choose the other."""
    first: dict[tuple[str, str], str] = {}
    for path, key, _ in other_pods(machine):
        if first.setdefault(key, path) != path and key[1] not in STATIC_PODS:
            message = (
                f"This file defines the pod {key[1]}, and so does {first[key]}. Only one runs."
            )
            fix = f"Move one out of {layout.MANIFESTS}."
            yield checks.STRAY_MANIFEST.warning(f"{node.name}:{path}", message, fix, waivable=False)


def _other_files(machine: Machine) -> Iterator[tuple[str, str]]:
    for path, file in machine.files.items():
        if path.startswith(layout.MANIFESTS) and path not in map(layout.path_of, STATIC_PODS):
            yield path, file.text


def other_pods(machine: Machine) -> Iterator[tuple[str, tuple[str, str], Document]]:
    """Yield the path, namespace, name and content of each manifest that is not kubeadm's."""
    for path, text in _other_files(machine):
        try:
            pod = yamlio.load(text, path)
            key = str(pod["metadata"].get("namespace") or "default"), str(pod["metadata"]["name"])
        except (InputError, KeyError, TypeError, AttributeError):
            continue
        yield path, key, pod


def _runs(machine: Machine, part: str, pod: Document) -> bool:
    process = machine.processes.get(part)
    try:
        return bool(process and tuple(argv(pod, part)[1:]) == process.argv[1:])
    except (TypeError, AttributeError):  # Nothing has checked a stray file's shape.
        return False
