"""Whether a fresh plan stays within one that the operator has seen."""

from collections.abc import Iterator

from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.plan import Plan
from kubehop.model.steps import Kubeadm, Replace, Roll, Swap
from kubehop.plan.draft import shown

_SHOWN = 10
_OWN_DOING = ("image tag", "Corefile")
"""An earlier hop or stage can make these look like edits. Their changes are still compared."""


def unapproved(approved: Plan, fresh: Plan) -> list[str]:
    """What the fresh plan does beyond the approved one. Doing less is fine: that is progress."""
    known = set(_intents(approved))
    news = [f"  {line}" for line in dict.fromkeys(_intents(fresh)) if line not in known]
    return news[:_SHOWN] + ([f"  and {len(news) - _SHOWN} more"] if len(news) > _SHOWN else [])


def require_current(saved: Plan, fresh: Plan) -> None:
    """A saved plan also vouches for the bytes of its first hop."""
    if saved.cluster != fresh.cluster:
        raise RefusedError(
            "The plan was made for another cluster. Check --kubeconfig and --context."
        )
    news = unapproved(saved, fresh)
    if saved.hops and fresh.hops and saved.hops[0].version == fresh.hops[0].version:
        digests = _digests(saved)
        news += [
            f"  {path} on {node} would get other bytes"
            for (node, path), digest in _digests(fresh).items()
            if digests.get((node, path), digest) != digest
        ]
    if news:
        lines = ["The cluster has changed since the plan was made:", *news, "Make the plan again."]
        raise RefusedError("\n".join(lines))


def _intents(plan: Plan) -> Iterator[str]:
    for edit in plan.edits if plan.hops else ():
        if edit.label in _OWN_DOING:
            continue
        for node in edit.nodes or ("the cluster",):
            yield f"{edit.target} on {node} has the hand edit {edit.label} = {shown(edit.live)}"
    for hop in plan.hops:
        for diff in hop.diffs:
            for node in diff.nodes or ("the cluster",):
                for change in diff.changes:
                    place = f"{hop.version}: {diff.target} on {node}"
                    yield f"{place} gets {change.label} = {shown(change.new)}"
        for step in hop.all_steps:
            if isinstance(step, Swap | Kubeadm) and step.packages:
                for package in step.packages.installs:
                    yield f"{hop.version}: {step.node} gets the package {package.name}"
            if isinstance(step, Roll) and step.drain:
                yield f"{hop.version}: {step.node} is drained"
            elif isinstance(step, Replace):
                yield f"{hop.version}: the pool {step.pool.name} is replaced"
            elif isinstance(step, Swap):
                yield f"{hop.version}: {step.node} has a swap"


def _digests(plan: Plan) -> dict[tuple[str, str], str]:
    return {
        (step.node, write.path): write.digest
        for step in plan.hops[0].all_steps
        if isinstance(step, Swap)
        for write in step.writes
        if not write.path.startswith(layout.HOME)
    }
