"""Hold the workers that join during an upgrade. Nobody has approved their drains."""

from msgspec.structs import replace

from kubehop.facts.pools import pool_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Replace
from kubehop.plan.upgrade.hop_targets import LATECOMER, may_roll
from kubehop.skew.policy import reach
from kubehop.steps.context import Run


def hold_latecomers(run: Run, approved: Plan, snapshot: Snapshot) -> Snapshot:
    """Hold the new workers that can wait for the next run, and name those that it would upgrade."""
    request, known = approved.request, set(approved.nodes) - run.ledger.deleted
    late = {
        n.name: n for n in snapshot.nodes if n.name not in known and _can_wait(run, approved, n)
    }
    old = {name for name, node in late.items() if node.kubelet < request.target}
    if request.workers == "all":
        for name in sorted(old - run.ledger.latecomers):
            run.access.warn(name, "not upgraded, as it joined after the plan was approved")
        run.ledger.latecomers = old
    nodes = (_held(node) if node.name in late else node for node in snapshot.nodes)
    return replace(snapshot, nodes=tuple(nodes))


def _held(node: Node) -> Node:
    """Return it as any held worker is seen: unread, but counting for skew and for kubeadm."""
    return replace(node, labels=node.labels | {LATECOMER: ""}, machine=None, unreadable="")


def _can_wait(run: Run, approved: Plan, node: Node) -> bool:
    request = approved.request
    if node.control_plane or not may_roll(node, request):
        return False
    # A pool's replacement is approved for whichever nodes it then has.
    done = {(s.pool, s.version) for s in run.ledger.finished if isinstance(s, Replace)}
    planned = {(s.pool, s.version) for s in approved.steps if isinstance(s, Replace)}
    if pool_of(node, request.pools) in {pool for pool, _ in planned - done}:
        return False
    # A kubelet that the target would put out of skew cannot be held.
    return node.kubelet.series <= request.target.series <= reach(node.kubelet)
