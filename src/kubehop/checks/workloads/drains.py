"""Turn the obstacles to drains into findings, each at the first hop where it matters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from kubehop.checks.hops import first_drains, kubeadm_hops
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.workloads import Obstacle, Pod
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.text import listed
from kubehop.model.version import Version

_SAYS = {
    checks.BARE_POD: (
        "This pod has no controller, so the drain of {node} would delete it for good.",
        "Move or delete the pod.",
    ),
    checks.EMPTY_DIR_DATA: (
        "A drain would delete the emptyDir data of this workload's pods.",
        "Save the data, if it matters. To give it up for one workload, pass --waive "
        f"{checks.EMPTY_DIR_DATA.name}=NAMESPACE/NAME.",
    ),
    checks.JOB_CANNOT_RETRY: (
        "The drain of {node} waits for this Job's pods to end, as {detail}. After "
        "--drain-timeout the node is deferred.",
        "Let the Job finish. To evict its pods, pass --waive "
        f"{checks.JOB_CANNOT_RETRY.name}=NAMESPACE/NAME.",
    ),
    checks.NOT_SAFE_TO_EVICT: (
        "The drain of {node} waits for this workload's pods to end, as they have the annotation "
        "{detail}. After --drain-timeout the node is deferred.",
        "Let them finish, or move them. To evict them, pass --waive "
        f"{checks.NOT_SAFE_TO_EVICT.name}=NAMESPACE/NAME.",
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
        "The API server refuses to evict this workload's pods from {node}, because several "
        "PodDisruptionBudgets select them: {detail}.",
        "Change their selectors so that only one selects each pod.",
    ),
    checks.BUDGET_DEADLOCK: (
        "The drain of {node} would wait for PodDisruptionBudget {name}, because no other node "
        "can run its replacement pods: {detail}.",
        "Let the pods run on another node, or loosen the budget.",
    ),
    checks.NOWHERE_TO_GO: (
        "A new pod of this workload would stay Pending during the drain of {node}: {detail}.",
        "If it must keep running, make sure that another node can run it.",
    ),
    checks.LOCAL_VOLUME: (
        "Volumes tie this workload's pods to {node}. Each is down until its node is uncordoned.",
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
"""These can be waived for one workload, budget or webhook, or for a namespace."""
_COUNTING = (
    checks.BUDGET_NEVER_MET.name,
    checks.BUDGET_UNHEALTHY.name,
    checks.BUDGET_DEADLOCK.name,
)
"""These count replicas, and a drain that was cut off may have left some unreplaced."""
_NODES_SHOWN = 5
_JOB_COUNTS_FROM = Version.parse("1.30")
"""An older kubeadm waits for its test Job, and then forgets that it failed."""


def check_drains(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    drains, confirmed = first_drains(hops), kubeadm_hops(hops)
    strict = [version for version in confirmed if version.series >= _JOB_COUNTS_FROM]
    resumed = any(node.cordoned_by_us for node in snapshot.nodes)
    alike: dict[Obstacle, list[tuple[Version, Obstacle]]] = defaultdict(list)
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
            # A workload has one finding, however many pods and nodes it has.
            key = replace(each, node="", pod="") if each.workload else each
            alike[key].append((min(bites), each))
    for group in alike.values():
        obstacles = [each for _, each in group]
        yield finding_of(*obstacles, hop=min(hop for hop, _ in group))


def losses(node: str, pods: Iterable[Pod]) -> Iterator[Obstacle]:
    """Yield what the drain of these pods would destroy."""
    for pod in pods:
        if pod.stays or pod.health == "ending":
            continue
        if not pod.controller and not pod.safe_to_evict:
            yield Obstacle(node, pod.title, checks.BARE_POD.name)
        if pod.empty_dir:
            yield Obstacle(node, pod.title, checks.EMPTY_DIR_DATA.name, workload=pod.workload)


def finding_of(*alike: Obstacle, hop: Version | None = None) -> Finding:
    """Make one finding of obstacles that differ at most in their pod and node."""
    first = alike[0]
    check = checks.REGISTRY[first.check]
    template, fix = _SAYS[check]
    nodes = listed(dict.fromkeys(each.node for each in alike), _NODES_SHOWN)
    message = template.format(node=nodes, name=first.pod, detail=first.detail)
    finding = check.finding(first.subject, message, fix, blocks=first.certain, hop=hop)
    objects = dict.fromkeys(each.pod for each in alike if each.pod != first.subject)
    return replace(finding, objects=tuple(objects))
