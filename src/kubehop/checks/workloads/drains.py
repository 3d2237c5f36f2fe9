"""Turn the obstacles to drains into findings, each at the first hop where it matters."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop.checks.hops import first_drains, kubeadm_hops
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version

_SAYS = {
    checks.BARE_POD: (
        "This pod has no controller, so the drain of {node} would delete it for good.",
        "Move or delete the pod.",
    ),
    checks.EMPTY_DIR_DATA: (
        "The drain of {node} would delete this pod's emptyDir data.",
        "Save the data, if it matters.",
    ),
    checks.JOB_CANNOT_RETRY: (
        "The drain of {node} waits for this Job's pods to end, as {detail}. After "
        "--drain-timeout the node is deferred.",
        "Let the Job finish. To evict its pods, pass --waive "
        f"{checks.JOB_CANNOT_RETRY.name}=NAMESPACE/JOB.",
    ),
    checks.NOT_SAFE_TO_EVICT: (
        "The drain of {node} waits for this pod to end, as it has the annotation {detail}. After "
        "--drain-timeout the node is deferred.",
        "Let it finish, or move it. To evict it, pass --waive "
        f"{checks.NOT_SAFE_TO_EVICT.name}=NAMESPACE/POD.",
    ),
    checks.BUDGET_NEVER_MET: (
        "PodDisruptionBudget {name} can never allow an eviction, so the drain of {node} cannot "
        "finish: {detail}.",
        "Add a replica, loosen the budget, or leave the node out with --selector.",
    ),
    checks.BUDGET_UNHEALTHY: (
        "The drain of {node} would wait for PodDisruptionBudget {name}: {detail}.",
        "Get its pods Ready, or loosen the budget.",
    ),
    checks.BUDGET_MANAGED: (
        "PodDisruptionBudget {name} allows 0 disruptions. The operator that manages it may allow "
        "one once {node} is cordoned.",
        "Check that its pods are healthy, and have a replica on another node.",
    ),
    checks.BUDGET_OVERLAP: (
        "The API server refuses to evict this pod from {node}, because several "
        "PodDisruptionBudgets select it: {detail}.",
        "Change their selectors so that only one selects the pod.",
    ),
    checks.BUDGET_DEADLOCK: (
        "The drain of {node} would wait for PodDisruptionBudget {name}, because no other node "
        "can run its replacement pods: {detail}.",
        "Let the pods run on another node, or loosen the budget.",
    ),
    checks.NOWHERE_TO_GO: (
        "This pod's replacement would stay Pending until {node} is uncordoned: {detail}.",
        "If the pod must keep running, make sure that another node can run it.",
    ),
    checks.LOCAL_VOLUME: (
        "A volume ties this pod to {node}, so it is down until that node is uncordoned.",
        "Move its data first, if it must keep running.",
    ),
    checks.WEBHOOK_DEADLOCK: (
        "This webhook must admit its own replacement pod, and {detail}. After the drain of "
        "{node}, that pod may never be created.",
        "Exempt its namespace, or run two replicas with a PodDisruptionBudget.",
    ),
    checks.WEBHOOK_OUTAGE: (
        "The drain of {node} evicts this webhook's last pod. The pods that it covers cannot be "
        "created until it is back.",
        "Run two replicas with a PodDisruptionBudget.",
    ),
    checks.CREATE_JOB: (
        "No node can run the Job with which kubeadm tests the cluster: {detail}.",
        "Uncordon or untaint one healthy node.",
    ),
    checks.WORKLOADS_UNREAD: (
        "These objects could not be read, so the checks that need them did not run. {detail}",
        "Use a kubeconfig that may read them in every namespace.",
    ),
}
CHECKS = frozenset(check.name for check in _SAYS)
OF_ONE_OBJECT = CHECKS - {checks.CREATE_JOB.name, checks.WORKLOADS_UNREAD.name}
"""These can be waived for one pod, Job, budget or webhook."""
_COUNTING = (
    checks.BUDGET_NEVER_MET.name,
    checks.BUDGET_UNHEALTHY.name,
    checks.BUDGET_DEADLOCK.name,
)
"""These count replicas, and a drain that was cut off may have left some unreplaced."""
_JOB_COUNTS_FROM = Version.parse("1.30")
"""An older kubeadm waits for its test Job, and then forgets that it failed."""


def check_drains(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    drains, confirmed = first_drains(hops), kubeadm_hops(hops)
    strict = [version for version in confirmed if version.series >= _JOB_COUNTS_FROM]
    resumed = any(node.cordoned_by_us for node in snapshot.nodes)
    for each in snapshot.obstacles:
        if resumed and each.check in _COUNTING:
            each = replace(each, certain=False)
        if each.check == checks.CREATE_JOB.name:
            bites, each = strict or confirmed, replace(each, certain=each.certain and bool(strict))
        elif each.check == checks.WORKLOADS_UNREAD.name:
            bites = [*drains.values(), *(confirmed if each.pod == "nodes" else ())]
        else:
            bites = [drains[each.node]] if each.node in drains else []
        if bites:
            yield finding_of(each, min(bites))


def losses(node: str, pod: str, controller: str, empty_dir: bool) -> Iterator[Obstacle]:
    """Yield what the eviction of a pod would destroy."""
    if not controller:
        yield Obstacle(node, pod, checks.BARE_POD.name)
    if empty_dir:
        yield Obstacle(node, pod, checks.EMPTY_DIR_DATA.name)


def finding_of(obstacle: Obstacle, hop: Version | None = None) -> Finding:
    check = checks.REGISTRY[obstacle.check]
    template, fix = _SAYS[check]
    message = template.format(node=obstacle.node, name=obstacle.pod, detail=obstacle.detail)
    return check.finding(obstacle.pod, message, fix, blocks=obstacle.certain, hop=hop)
