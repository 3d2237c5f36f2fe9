"""Pods that a drain waits for: those marked not safe to evict, and Jobs that cannot retry."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubehop.model.cluster.workloads import Job, Obstacle, Pod
from kubehop.model.planning import checks


def protected(
    node: str, pods: Iterable[Pod], jobs: Mapping[str, Job], evicted: Counter[str]
) -> Iterator[Obstacle]:
    """Yield the pods and Jobs that the drain of `node` must wait for, among `pods`.

    `evicted` has, by Job, the evictions that its status does not show yet. A Job that is not in
    `jobs` has been deleted.
    """
    by_job: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if pod.stays or pod.health == "ending":
            continue
        if pod.protection:
            check = checks.NOT_SAFE_TO_EVICT.name
            yield Obstacle(node, pod.title, check, pod.protection, False, pod.workload)
        if pod.job in jobs:
            by_job[pod.job].append(pod)
    for title, own in by_job.items():
        if why := _why_no_retry(jobs[title], own, evicted[title]):
            yield Obstacle(node, title, checks.JOB_CANNOT_RETRY.name, why, False, own[0].workload)


def _why_no_retry(job: Job, pods: Sequence[Pod], evicted: int) -> str:
    if job.no_retry:
        return job.no_retry
    if (limit := job.retries_per_index) is not None and any(
        pod.index_failures >= limit for pod in pods
    ):
        return "an index that runs there has no retry left (backoffLimitPerIndex)"
    if job.retries is None or evicted + len(pods) <= job.retries:
        return ""
    if not job.retries:
        return "it has no retry left (backoffLimit)"
    return f"it has more pods on drained nodes than retries left ({job.retries}, by backoffLimit)"
