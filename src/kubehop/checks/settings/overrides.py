"""Kubelet settings that would not take effect, because a flag or a drop-in outranks the file."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kubehop.checks.settings.origins import kubelet_files, naming
from kubehop.config.units import normal_duration, normal_quantity
from kubehop.diff.kubelet_overrides import Override, overrides
from kubehop.diff.merge import holds
from kubehop.diff.shapes.shape import Path, overlap
from kubehop.model.cluster.snapshot import Node
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.status import Overridden
from kubehop.model.value import Document

_KUBEADMS_OWN = "--container-runtime-endpoint"


def check_overrides(node: Node, wanted: Document, fields: Iterable[Path]) -> Iterator[Finding]:
    """Block for each of those fields that the node's kubelet would not take from `wanted`."""
    fields = list(fields)
    kubelet = node.machine.processes.get("kubelet") if node.machine else None
    if fields and kubelet and node.kubelet_flag("--config") != node.kubelet_config_path:
        yield checks.SETTING_OVERRIDDEN.blocker(
            f"kubelet on {node.name}",
            "This kubelet reads no config file that kubehop can find, so no setting would reach "
            "it.",
            f"Start it with --config={node.kubelet_config_path}.",
        )
    for each in _in_force(node):
        if any(overlap(each.path, field) for field in fields) and not _agrees(wanted, each):
            yield checks.SETTING_OVERRIDDEN.blocker(
                f"kubelet on {node.name}",
                f"{_source(node, each)} overrides {'.'.join(each.path)}, so the kubelet would "
                "keep its present value.",
                "Remove it there, run `systemctl daemon-reload`, and restart the kubelet.",
            )


def list_overridden(node: Node) -> Iterator[Overridden]:
    """List what a person has set for the kubelet outside its config file."""
    config = node.document(KUBELET) or {"kind": "KubeletConfiguration"}
    for each in _in_force(node):
        if each.source != _KUBEADMS_OWN:
            is_set = not holds(config, Difference(each.path, "", None, None))
            hides = is_set and not _agrees(config, each)
            yield Overridden(node.name, ".".join(each.path), _source(node, each), hides)


def _in_force(node: Node) -> Iterable[Override]:
    return {each.path: each for each in overrides(node)}.values()


def _source(node: Node, override: Override) -> str:
    if not override.source.startswith("-"):
        return override.source
    files = naming(kubelet_files(node), override.source)
    return f"{override.source} in {' and '.join(files) or 'the command line of the kubelet'}"


def _agrees(config: Document, override: Override) -> bool:
    if not override.source.startswith("-"):
        return holds(config, Difference(override.path, "", None, override.value))
    value: Any = config
    for key in override.path:
        value = value.get(key) if isinstance(value, dict) else None
    return _same(value, override.value)


def _same(value: Any, flag: str) -> bool:
    """Whether a flag's text says what that value of the config file says."""
    if isinstance(value, bool):
        return value == (flag.lower() in ("1", "t", "true"))
    if isinstance(value, list):
        return list(map(str, value)) == flag.split(",")
    if isinstance(value, dict):  # Such as `cpu=100m` and `memory.available<1Gi`.
        entries = dict(re.findall(r"([^,=<\s]+)[=<]([^,]*)", flag))
        return entries.keys() == value.keys() and all(_same(value[k], entries[k]) for k in value)
    return any(spell(str(value)) == spell(flag) for spell in (normal_duration, normal_quantity))
