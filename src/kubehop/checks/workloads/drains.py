"""Drains that would destroy something or not finish, as findings at the hop where they bite."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop.checks.hops import first_drains, kubeadm_hops
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version

BARE_POD, EMPTY_DIR = "BarePod", "EmptyDirData"
NO_RETRY, NOT_SAFE = "JobCannotRetry", "NotSafeToEvict"
NEVER_MET, UNHEALTHY, MANAGED = "BudgetNeverMet", "BudgetUnhealthy", "BudgetManaged"
OVERLAP, DEADLOCK = "BudgetOverlap", "BudgetDeadlock"
NOWHERE, LOCAL_VOLUME = "NowhereToGo", "LocalVolume"
WEBHOOK_DEADLOCK, WEBHOOK_OUTAGE = "WebhookDeadlock", "WebhookOutage"
UNREAD = "WorkloadsUnread"
TEST_JOB = "CreateJob"
"""kubeadm's own name for it, so that one waiver serves both."""

_SAYS = {
    BARE_POD: ("No controller would replace it after the drain of {node}.", "Move or delete it."),
    EMPTY_DIR: (
        "The drain of {node} would delete its emptyDir data.",
        "Save the data, if it matters.",
    ),
    NO_RETRY: (
        "The drain of {node} waits for this Job's pods to end, as {detail}. "
        "After --drain-timeout the node is deferred.",
        f"Let the Job finish. To evict its pods, pass --waive {NO_RETRY}=NAMESPACE/JOB.",
    ),
    NOT_SAFE: (
        "The drain of {node} waits for this pod to end, as it has the annotation {detail}. "
        "After --drain-timeout the node is deferred.",
        f"Let it finish, or move it. To evict it, pass --waive {NOT_SAFE}=NAMESPACE/POD.",
    ),
    NEVER_MET: (
        "This budget allows no eviction, so the drain of {node} cannot finish: {detail}.",
        "Add a replica, loosen the budget, or leave the node out with --selector.",
    ),
    UNHEALTHY: (
        "The drain of {node} would wait for this budget: {detail}.",
        "See that its pods become Ready, or loosen the budget.",
    ),
    MANAGED: (
        "This budget is shut. Its operator may open it once {node} is cordoned.",
        "Check that what it guards is healthy and has a copy on another node.",
    ),
    OVERLAP: (
        "The API refuses to evict it from {node}, as it is under several budgets: {detail}.",
        "Change their selectors so that one is left.",
    ),
    DEADLOCK: (
        "The drain of {node} would wait for replacements that no other node can run: {detail}.",
        "Let the pods run on another node, or loosen the budget.",
    ),
    NOWHERE: (
        "Its replacement would stay Pending until {node} is uncordoned: {detail}.",
        "Give it another node, if it must keep running.",
    ),
    LOCAL_VOLUME: (
        "A volume ties it to {node}, so it is down until that node is uncordoned.",
        "Move its data first, if it must keep running.",
    ),
    WEBHOOK_DEADLOCK: (
        "This webhook must admit its own replacement, and {detail}. "
        "After the drain of {node} it may never return.",
        "Exempt its namespace, or run two replicas under a disruption budget.",
    ),
    WEBHOOK_OUTAGE: (
        "The drain of {node} takes this webhook's last backend. "
        "The pods that it covers cannot be created until it is back.",
        "Run two replicas under a disruption budget.",
    ),
    TEST_JOB: (
        "No node can run the Job with which kubeadm tests the cluster: {detail}.",
        "Uncordon or untaint one healthy node.",
    ),
    UNREAD: (
        "They could not be read, so the checks that need them were not made. {detail}",
        "Use a kubeconfig that may read them in every namespace.",
    ),
}
CHECKS = frozenset(_SAYS)
OF_ONE_OBJECT = CHECKS - {TEST_JOB, UNREAD}
"""These can be waived for one pod, Job, budget or webhook."""
_COUNTING = (NEVER_MET, UNHEALTHY, DEADLOCK)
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
        if each.check == TEST_JOB:
            bites, each = strict or confirmed, replace(each, certain=each.certain and bool(strict))
        elif each.check == UNREAD:
            bites = [*drains.values(), *(confirmed if each.pod == "nodes" else ())]
        else:
            bites = [drains[each.node]] if each.node in drains else []
        if bites:
            yield finding_of(each, min(bites))


def losses(node: str, pod: str, controller: str, empty_dir: bool) -> Iterator[Obstacle]:
    """What the eviction of a pod destroys for good."""
    if not controller:
        yield Obstacle(node, pod, BARE_POD)
    if empty_dir:
        yield Obstacle(node, pod, EMPTY_DIR)


def finding_of(obstacle: Obstacle, hop: Version | None = None) -> Finding:
    message, fix = _SAYS[obstacle.check]
    return Finding(
        obstacle.check,
        obstacle.pod,
        message.format(node=obstacle.node, detail=obstacle.detail),
        fix,
        severity="blocker" if obstacle.certain else "warning",
        waivable=True,
        hop=hop,
    )
