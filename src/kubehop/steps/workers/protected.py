"""Find out, during a drain, which pods must end by themselves."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from kubehop.checks.waivers import is_waived
from kubehop.checks.workloads.drains import finding_of
from kubehop.checks.workloads.protected import protected
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.kube.workloads.jobs import find_job
from kubehop.kube.workloads.pods import Pod
from kubehop.model.cluster.workloads import Job, Obstacle
from kubehop.steps.context import Run


async def book_or_wait(run: Run, node: str, pods: Sequence[Pod]) -> Obstacle | None:
    """Book the Job retries that evicting `pods` takes, or return what must be waited for."""
    now = datetime.now(UTC)
    running = [pod.compact(now, {}) for pod in pods if not pod.finished]
    # A drain beside this one may book or release retries while the Jobs are read.
    booked = _booked_elsewhere(run, node)
    titles = {pod.job for pod in running if pod.job}
    jobs = {title: job for title in titles if (job := await _read(run.access.api, title))}
    booked |= _booked_elsewhere(run, node)
    obstacles = protected(node, running, jobs, booked)
    awaited = next((o for o in obstacles if not is_waived(finding_of(o), run.waives)), None)
    going = (pod for pod in pods if not awaited or pod.metadata.deletion_timestamp)
    run.booked_retries[node] = Counter(pod.job for pod in going if pod.job)
    return awaited


def _booked_elsewhere(run: Run, node: str) -> Counter[str]:
    return sum((jobs for name, jobs in run.booked_retries.items() if name != node), Counter())


async def _read(api: Api, title: str) -> Job | None:
    try:
        return await find_job(api, title)
    except RefusedError as error:
        return Job(no_retry=f"its retries could not be read ({error})")
