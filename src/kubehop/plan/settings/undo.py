"""The steps that take finished steps back."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Roll, Send, Step, Swap, Update, Write
from kubehop.plan.certificates import served_names
from kubehop.plan.state import digest


def undo(
    snapshot: Snapshot,
    hop: Hop,
    finished: Sequence[Swap | Update],
    digests: Mapping[str, Mapping[str, str]],
) -> list[Step]:
    """Plan the steps that undo `finished`. `snapshot` and `digests` are from before the hop."""
    nodes = {node.name: node for node in snapshot.nodes}
    drained = {step.node for step in hop.all_steps if isinstance(step, Roll) and step.drain}
    steps: list[Step] = []
    for step in reversed(finished):
        if isinstance(step, Update):
            if step.before:
                steps.append(Update(step.key, step.after, step.before))
            continue
        back = _swapped_back(nodes[step.node], step, digests.get(step.node, {}))
        drain = bool(step.kubelet) and step.node in drained
        steps.append(Roll(step.node, None, drain, back, drain) if step.kubelet else back)
    # A pod that rolls back must find its old ConfigMap.
    return sorted(
        steps, key=lambda s: not (isinstance(s, Update) and s.key.startswith("configmap"))
    )


def _swapped_back(node: Node, step: Swap, digests: Mapping[str, str]) -> Swap:
    return replace(
        step,
        writes=tuple(
            Write(
                w.path,
                node.text(w.path),
                digest(node.text(w.path)),
                w.expected and w.digest,
                w.mode,
            )
            for w in step.writes
        ),
        sends=tuple(Send(send.path, digests[send.path], None) for send in step.sends),
        reissue={name: served_names(node, name) or () for name in step.reissue},
        trial=0,
    )
