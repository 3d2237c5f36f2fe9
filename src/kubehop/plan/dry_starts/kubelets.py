"""The dry starts of kubelets. One node stands for all that have the same settings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubehop.diff.shapes.argv import read_words
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.dry_start import KubeletStart
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.restore import Files, SavedFile
from kubehop.model.planning.steps import Swap
from kubehop.plan.nodes.kubelet_unit import config_paths, kubelet_command

# What says which node this is. kubehop never changes it, and the running kubelet has accepted it.
_OWN_FLAGS = {"--address", "--hostname-override", "--node-ip", "--provider-id"}
_OWN_FIELDS = re.compile(rb"^(?:address|providerID):.*", re.MULTILINE)


def kubelet_starts(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[KubeletStart]:
    """Yield a start for each different kubelet of each hop, on the first node that gets it."""
    nodes = {node.name: node for node in snapshot.nodes}
    written: dict[str, dict[str, str | None]] = defaultdict(dict)
    for hop in hops:
        alike: dict[object, list[KubeletStart]] = defaultdict(list)
        for swap in (step for step in hop.all_steps if isinstance(step, Swap)):
            node = nodes[swap.node]
            written[node.name] |= {write.path: write.text for write in swap.writes}
            if swap.kubelet and node.machine:
                texts = {path: file.text for path, file in node.machine.files.items()}
                files = {
                    path: SavedFile(0o600, text.encode())
                    for path, text in (texts | written[node.name]).items()
                    if text is not None
                }
                subject = f"kubelet on {node.name}"
                start = KubeletStart(subject, node.name, hop.version, swap.kubelet, files)
                alike[swap.kubelet, _settings(node, files)].append(start)
        for first, *others in alike.values():
            yield replace(first, others=len(others))


def _settings(node: Node, files: Files) -> tuple[object, ...]:
    """Return all that a kubelet judges, without what only tells one node from another."""
    words = read_words(kubelet_command(node, files).arguments)
    return (
        *(token for word in words if word.name not in _OWN_FLAGS for token in word.tokens),
        *(_OWN_FIELDS.sub(b"", files[path].data) for path in config_paths(node, files)),
    )
