"""The KubeadmCluster resource: its names, and its status."""

from datetime import datetime
from typing import Literal

import msgspec

from kubehop.model.value import Document, Value

GROUP, VERSION, KIND, PLURAL = "kubehop.io", "v1alpha1", "KubeadmCluster", "kubeadmclusters"
NAME = "cluster"
COLLECTION = f"/apis/{GROUP}/{VERSION}/{PLURAL}"
PATH = f"{COLLECTION}/{NAME}"

Phase = Literal[
    "Planning", "AwaitingApproval", "Running", "Waiting", "Paused", "Blocked", "Failed", "Ready"
]


class Condition(Value, frozen=True):
    type: str
    status: str
    reason: str
    message: str
    last_transition_time: datetime
    observed_generation: int


class Awaiting(Value, frozen=True):
    """What must happen before the operator goes on."""

    what: str
    since: datetime
    until: datetime | None = None


class PlanFinding(Value, frozen=True):
    check: str
    severity: str
    subject: str
    message: str
    fix: str


class PlanStatus(Value, frozen=True):
    """The plan in hand, without its secrets. Set spec.approve to its digest to run it."""

    digest: str
    summary: str
    findings: tuple[PlanFinding, ...]
    diff: str


class ClusterStatus(Value, frozen=True):
    """What the operator has last seen and done."""

    observed_generation: int = -1
    phase: Phase | None = None
    conditions: tuple[Condition, ...] = ()
    version: str | None = None
    """That in kubeadm-config."""
    progress: str | None = None
    awaiting: Awaiting | None = None
    plan: PlanStatus | None = None
    certificates_expire: datetime | None = None
    """When the first one that the operator renews does."""
    fingerprint: str | None = None
    """Of what the API said when the plan was made. The operator plans again if it changes."""


def status_of(resource: Document) -> ClusterStatus:
    return msgspec.convert(resource.get("status") or {}, ClusterStatus)


def revision_of(resource: Document | None) -> tuple[str, int] | None:
    """Return what changes when the spec does, or the resource is made anew."""
    return (resource["metadata"]["uid"], resource["metadata"]["generation"]) if resource else None
