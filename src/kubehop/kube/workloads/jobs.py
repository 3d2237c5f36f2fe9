"""Jobs, and how the Job controller would treat the eviction of one of their pods."""

from collections.abc import Iterator, Sequence

from kubehop.kube.client import Api
from kubehop.model.cluster.workloads import Job
from kubehop.model.value import Value

_EXIT_CODES = (143, 137)
"""Of a container that SIGTERM ends, and of one that outlasts its grace period."""
_CONDITIONS = {
    "DisruptionTarget": "True",
    "PodScheduled": "True",
    "Initialized": "True",
    "Ready": "False",
    "ContainersReady": "False",
    "PodReadyToStartContainers": "False",
}
"""Of a pod that has been evicted."""


class _Metadata(Value, frozen=True):
    name: str
    namespace: str


class _ExitCodes(Value, frozen=True):
    operator: str
    values: tuple[int, ...]
    container_name: str | None = None


class _Condition(Value, frozen=True):
    type: str
    status: str = "True"


class _Rule(Value, frozen=True):
    action: str
    on_exit_codes: _ExitCodes | None = None
    on_pod_conditions: tuple[_Condition, ...] | None = None


class _FailurePolicy(Value, frozen=True):
    rules: tuple[_Rule, ...] | None = None


class _Spec(Value, frozen=True):
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    completions: int | None = None
    pod_failure_policy: _FailurePolicy = _FailurePolicy()
    pod_replacement_policy: str = ""


class _Uncounted(Value, frozen=True):
    failed: tuple[str, ...] = ()
    succeeded: tuple[str, ...] = ()


class _Status(Value, frozen=True):
    failed: int = 0
    succeeded: int = 0
    terminating: int = 0
    uncounted_terminated_pods: _Uncounted = _Uncounted()


class _Job(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec
    status: _Status = _Status()


async def list_jobs(api: Api) -> dict[str, Job]:
    """Return every Job, by `namespace/name`."""
    listed = await api.list("/apis/batch/v1/jobs", _Job)
    return {f"{job.metadata.namespace}/{job.metadata.name}": _job(job) for job in listed}


async def find_job(api: Api, title: str) -> Job | None:
    """Find one Job by `namespace/name`. It uses `list`, so it needs no other permission."""
    namespace, _, name = title.partition("/")
    path = f"/apis/batch/v1/namespaces/{namespace}/jobs"
    listed = await api.list(path, _Job, fieldSelector=f"metadata.name={name}")
    return _job(listed[0]) if listed else None


def _job(job: _Job) -> Job:
    spec, status, uncounted = job.spec, job.status, job.status.uncounted_terminated_pods
    rules = spec.pod_failure_policy.rules or ()
    actions = {action for code in _EXIT_CODES for action in _possible_actions(rules, code)}
    if actions & {"FailJob", "FailIndex"}:
        return Job(no_retry="its podFailurePolicy does not retry an evicted pod")
    if spec.completions is None and (status.succeeded or uncounted.succeeded):
        return Job(no_retry="one of its pods has succeeded, so it starts no other")
    if actions == {"Ignore"}:
        return Job()
    failed = status.failed + len(uncounted.failed)
    if spec.pod_replacement_policy == "Failed":  # Otherwise they have been counted already.
        failed += status.terminating
    return Job(max(0, spec.backoff_limit - failed), spec.backoff_limit_per_index)


def _possible_actions(rules: Sequence[_Rule], exit_code: int) -> Iterator[str]:
    """Yield what a failure policy may do with an evicted pod. The first matching rule decides."""
    for rule in rules:
        if codes := rule.on_exit_codes:
            matches = (exit_code in codes.values) == (codes.operator == "In")
        else:
            matches = any(_CONDITIONS.get(c.type) == c.status for c in rule.on_pod_conditions or ())
        if matches:
            yield rule.action
            # A container that a rule names may have ended earlier, with another code.
            if not (codes and codes.container_name):
                return
    yield "Count"
