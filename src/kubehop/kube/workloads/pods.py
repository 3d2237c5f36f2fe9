"""Pods, as far as a drain needs to know them."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from kubehop.config.units import seconds
from kubehop.kube.client import Api
from kubehop.kube.workloads.capacity import amounts
from kubehop.kube.workloads.pod_fields import (
    DO_NOT_DISRUPT,
    DO_NOT_EVICT,
    SAFE_TO_EVICT,
    Metadata,
    Spec,
    Status,
    shared,
)
from kubehop.model.cluster import workloads
from kubehop.model.cluster.workloads import Apart, Choice, Requirement, Rules, Term
from kubehop.model.layout import NAME_LABEL, NAMESPACE
from kubehop.model.value import Value

# Longer than a swap, and the back-off of the pods that it upsets.
_TIME_TO_START = timedelta(minutes=15)
# For each page, etcd counts all the keys that are left. Short pages make that quadratic.
_LONG_PAGE = 2000
_TEMPLATE_HASHES = ("pod-template-hash", "rollouts-pod-template-hash")
_SCHEDULED_AT = re.compile(r"-(2[5-9]|[3-9][0-9])[0-9]{6}$")
"""A CronJob ends a Job's name with the minutes since 1970. A date, such as 20260131, is less."""
_COUNT = re.compile(r"[0-9]{1,10}")


class Pod(Value, frozen=True):
    metadata: Metadata
    spec: Spec
    status: Status = Status()

    @property
    def title(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}"

    @property
    def stays(self) -> bool:
        """Whether a drain leaves it: it is a mirror pod, a DaemonSet's, or kubehop's own."""
        is_mirror = self.metadata.annotations.mirror is not None
        return is_mirror or self.controller == "DaemonSet" or self._is_kubehops

    @property
    def _is_kubehops(self) -> bool:
        labels = self.metadata.labels or {}
        return self.metadata.namespace == NAMESPACE and labels.get(NAME_LABEL) == "kubehop"

    @property
    def serves(self) -> bool:
        ready = any(each.status == "True" for each in self.status.conditions)
        return ready and not self.metadata.deletion_timestamp

    @property
    def has_probe(self) -> bool:
        """Whether it is Ready only after a probe has passed."""
        containers = (*self.spec.init_containers, *self.spec.containers)
        return any(each.readiness_probe or each.startup_probe for each in containers)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_dns(self) -> bool:
        app = (self.metadata.labels or {}).get("k8s-app")
        return (self.metadata.namespace, app) == ("kube-system", "kube-dns")

    @property
    def controller(self) -> str:
        return next((each.kind for each in self.metadata.owner_references if each.controller), "")

    @property
    def job(self) -> str:
        """Its Job, as `namespace/name`. Other API groups have kinds of that name too."""
        for owner in self.metadata.owner_references:
            if owner.controller and (owner.api_version, owner.kind) == ("batch/v1", "Job"):
                return f"{self.metadata.namespace}/{owner.name}"
        return ""

    @property
    def workload(self) -> str:
        """What outlasts it, as `namespace/name`: its Deployment, CronJob or other controller."""
        owner = next((each for each in self.metadata.owner_references if each.controller), None)
        if not owner:
            return self.title
        name, labels = owner.name, self.metadata.labels or {}
        if owner.kind == "ReplicaSet":
            revision = next((labels[key] for key in _TEMPLATE_HASHES if key in labels), "")
            name = name.removesuffix(f"-{revision}")
        elif self.job:
            name = _SCHEDULED_AT.sub("", name)
        return f"{self.metadata.namespace}/{name}"

    @property
    def safe_to_evict(self) -> bool:
        return self.metadata.annotations.safe_to_evict == "true"

    @property
    def has_local_data(self) -> bool:
        """Whether it has an emptyDir on disk that its annotations do not give up."""
        notes = self.metadata.annotations
        on_disk = {v.name for v in self.spec.volumes if v.empty_dir and not v.empty_dir.medium}
        given_up = map(str.strip, notes.safe_volumes.split(","))
        return not self.safe_to_evict and bool(on_disk.difference(filter(None, given_up)))

    def compact(self, now: datetime, reach: Mapping[tuple[str, str], Choice]) -> workloads.Pod:
        """Reduce it to what the checks need.

        `reach` has, by namespace and claim, the nodes that a volume is tied to.
        """
        namespace, spec = shared(self.metadata.namespace), self.spec
        claims = filter(None, (volume.persistent_volume_claim for volume in spec.volumes))
        tied = filter(None, (reach.get((namespace, claim.claim_name)) for claim in claims))
        failures = self.metadata.annotations.index_failures
        return workloads.Pod(
            namespace,
            self.metadata.name,
            spec.node_name,
            self.metadata.labels or {},
            shared(self.controller),
            self._health(now),
            pending=self.status.phase == "Pending",
            stays=self.stays,
            empty_dir=self.has_local_data,
            rules=shared(Rules(spec.tolerations, _affinity(spec), tuple(tied))),
            requests=shared(_requests(spec)),
            apart=tuple(
                Apart(term.topology_key, term.label_selector)
                for term in spec.affinity.pod_anti_affinity.required
                if term.label_selector is not None and namespace in (term.namespaces or [namespace])
            ),
            grace=spec.termination_grace_period_seconds,
            protection=self._protection(now),
            workload=shared(self.workload),
            safe_to_evict=self.safe_to_evict,
            job=self.job,
            index_failures=int(failures) if _COUNT.fullmatch(failures) else 0,
        )

    def _protection(self, now: datetime) -> str:
        """Return the annotation that asks autoscalers not to evict it, if there is one."""
        notes = self.metadata.annotations
        if notes.safe_to_evict.lower() in ("false", "on-completion"):
            return SAFE_TO_EVICT
        if notes.do_not_evict.lower() == "true":
            return DO_NOT_EVICT
        if not notes.do_not_disrupt:
            return ""
        # A duration protects a pod for that long after its start.
        age = max(0, (now - (self.status.start_time or now)).total_seconds())
        holds = notes.do_not_disrupt.lower() == "true" or age < seconds(notes.do_not_disrupt)
        return DO_NOT_DISRUPT if holds else ""

    def _health(self, now: datetime) -> Literal["ready", "starting", "failing", "ending"]:
        if self.metadata.deletion_timestamp:
            return "ending"
        if self.serves:
            return "ready"
        status = self.status
        changed = next((each.last_transition_time for each in status.conditions), None)
        overdue = now - (changed or self.metadata.creation_timestamp or now) > _TIME_TO_START
        containers = (*status.init_container_statuses, *status.container_statuses)
        return "failing" if overdue and any(each.fails for each in containers) else "starting"


def _affinity(spec: Spec) -> tuple[Choice, ...]:
    choices: list[Choice] = []
    if labels := spec.node_selector:
        choices.append((Term(tuple(Requirement(k, "In", (v,)) for k, v in labels.items())),))
    if required := spec.affinity.node_affinity.required:
        choices.append(required.node_selector_terms)
    return tuple(choices)


def _requests(spec: Spec) -> tuple[tuple[str, int], ...]:
    """Sum a pod's requests as the scheduler does.

    Init containers run one at a time, each beside the sidecars that came before it.
    """
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for each in spec.init_containers:
        asked = Counter(amounts(each.resources.requests))
        peak |= running + asked
        if each.restart_policy == "Always":
            running += asked
    for each in spec.containers:
        running.update(amounts(each.resources.requests))
    running |= peak
    running.update(amounts(spec.overhead), pods=1000)
    return tuple(sorted(running.items()))


async def pods_on(api: Api, node: str | None) -> list[Pod]:
    """List the pods on a node. With None, list every pod, scheduled or not."""
    if node:
        return await api.list("/api/v1/pods", Pod, fieldSelector=f"spec.nodeName={node}")
    return await api.list("/api/v1/pods", Pod, limit=_LONG_PAGE)
