"""Pools: which workers are replaced rather than upgraded, and what a new node may run."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.facts.versions import running, stored_version
from kubehop.model import selector
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.request import Pool
from kubehop.model.status import PoolStatus
from kubehop.model.version import Version
from kubehop.skew.policy import reach

OS_LABEL = "kubernetes.io/os"
EVERY_WORKER = Pool("workers", "")
WINDOWS = Pool("windows", f"{OS_LABEL}=windows", "external")
"""The pool of the Windows nodes that no declared external pool has."""


def is_windows(node: Node) -> bool:
    return node.labels.get(OS_LABEL) == "windows"


def pool_of(node: Node, pools: Sequence[Pool]) -> Pool | None:
    """Return the first pool that selects the node.

    Control-plane nodes are in no pool, and a Windows node is never upgraded in place.
    """
    pool = _declared_pool(node, pools)
    if is_windows(node) and not (pool and pool.policy == "external"):
        return replace(WINDOWS, hold=bool(pool and pool.hold))
    return pool


def _declared_pool(node: Node, pools: Sequence[Pool]) -> Pool | None:
    chosen = (p for p in pools if selector.matches(selector.parse(p.selector), node.labels))
    return None if node.control_plane else next(chosen, None)


def is_external(node: Node, pools: Sequence[Pool]) -> bool:
    pool = pool_of(node, pools)
    return pool is not None and pool.policy == "external"


def pool_statuses(
    snapshot: Snapshot, pools: Sequence[Pool], goal: Version | None
) -> list[PoolStatus]:
    """Return the status of every pool, or raise RefusedError.

    There is no partial answer, since a tool such as Terraform would destroy the missing pools.
    """
    servers = {}
    for node in snapshot.control_planes:
        if not (version := running(node).apiserver):
            cause = node.unreadable or (node.apiserver.problem if node.apiserver else "")
            raise RefusedError(
                f"The API server on {node.name} gave no version, so no pool's is known: {cause}\n"
                f"Bring it back, or run `kubehop nodes remove {node.name}`."
            )
        servers[node.name] = version
    stored, oldest = stored_version(snapshot), min(servers, key=servers.__getitem__)
    goal = goal or max(servers.values())
    statuses = []
    for pool in pools or [EVERY_WORKER]:
        members = [n for n in snapshot.nodes if _declared_pool(n, pools or [EVERY_WORKER]) == pool]
        # kubeadm joins no kubelet that is ahead of the stored version.
        caps = {
            f"the API server on {oldest} runs {servers[oldest]}": servers[oldest],
            f"kubeadm-config names {stored}": stored,
        }
        if pool.hold and members:
            caps["the pool is set to hold"] = max(node.kubelet for node in members)
        reason = min(caps, key=caps.__getitem__)
        kubelet = caps[reason]
        if reach(kubelet) < max(servers.values()).series:
            raise RefusedError(
                f"No kubelet is legal for {pool.name}: {reason}, at {kubelet}, while an API server "
                f"runs {max(servers.values())}. See `kubehop status`."
            )
        behind = kubelet.series < goal if goal.patch is None else kubelet < goal
        statuses.append(
            PoolStatus(
                pool.name,
                pool.policy,
                kubelet,
                kubeadm=stored,
                held=reason if behind else "",
                nodes={node.name: node.kubelet for node in members},
            )
        )
    return statuses


def before_the_cluster(pools: Sequence[Pool], version: Version) -> list[PoolStatus]:
    return [PoolStatus(p.name, p.policy, version, version, "", {}) for p in pools or [EVERY_WORKER]]
