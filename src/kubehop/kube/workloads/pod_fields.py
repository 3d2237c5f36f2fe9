"""The few fields of a pod that are decoded. The rest is skipped unread."""

from collections.abc import Hashable
from datetime import datetime
from functools import lru_cache
from typing import TypeVar, cast

from msgspec import field
from msgspec.structs import force_setattr

from kubehop.kube.workloads.capacity import NodeSelector
from kubehop.model.cluster.workloads import Toleration
from kubehop.model.value import Document, Value

T = TypeVar("T", bound=Hashable)

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT, DO_NOT_EVICT = "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CANNOT_START = ("BackOff", "ErrImagePull", "InvalidImageName", "ConfigError")
_CRASH_LOOP = 5


def shared(value: T) -> T:
    """Return one shared copy of equal values. Replicas repeat each other, so it saves memory."""
    return cast(T, _first_seen(value))


@lru_cache(maxsize=4096)
def _first_seen(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=4096)
def _shared_mapping(items: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return one shared dict for equal items. Never change it."""
    return dict(items)


class _Owner(Value, frozen=True):
    api_version: str
    kind: str
    name: str
    controller: bool = False


class _Annotations(Value, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    safe_to_evict: str = field(default="", name=SAFE_TO_EVICT)
    safe_volumes: str = field(default="", name=f"{SAFE_TO_EVICT}-local-volumes")
    do_not_disrupt: str = field(default="", name=DO_NOT_DISRUPT)
    do_not_evict: str = field(default="", name=DO_NOT_EVICT)
    index_failures: str = field(default="", name="batch.kubernetes.io/job-index-failure-count")


class Metadata(Value, frozen=True):
    name: str
    namespace: str
    uid: str
    labels: dict[str, str] | None = None
    annotations: _Annotations = _Annotations()
    creation_timestamp: datetime | None = None
    deletion_timestamp: str | None = None
    owner_references: tuple[_Owner, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "labels", _shared_mapping(tuple((self.labels or {}).items())))
        force_setattr(self, "annotations", shared(self.annotations))
        force_setattr(self, "owner_references", shared(self.owner_references))


class _Claim(Value, frozen=True):
    claim_name: str


class _EmptyDir(Value, frozen=True):
    medium: str = ""


class _Volume(Value, frozen=True):
    name: str = ""
    empty_dir: _EmptyDir | None = None
    persistent_volume_claim: _Claim | None = None


class _Resources(Value, frozen=True):
    requests: dict[str, str] | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "requests", _shared_mapping(tuple((self.requests or {}).items())))


class _Probe(Value, frozen=True):
    pass


class _Container(Value, frozen=True):
    readiness_probe: _Probe | None = None
    startup_probe: _Probe | None = None
    resources: _Resources = _Resources()
    restart_policy: str = ""


class _PodTerm(Value, frozen=True):
    topology_key: str
    label_selector: Document | None = None
    namespaces: tuple[str, ...] = ()


class _NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class _AntiAffinity(Value, frozen=True):
    required: tuple[_PodTerm, ...] = field(default=(), name=_REQUIRED)


class _Affinity(Value, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_anti_affinity: _AntiAffinity = _AntiAffinity()


class Spec(Value, frozen=True):
    node_name: str = ""
    volumes: tuple[_Volume, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    overhead: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    termination_grace_period_seconds: int = 30

    def __post_init__(self) -> None:
        force_setattr(self, "tolerations", shared(self.tolerations))


class _Condition(Value, frozen=True):
    type: str
    status: str
    last_transition_time: datetime | None = None


class _Waiting(Value, frozen=True):
    reason: str = ""


class _State(Value, frozen=True):
    waiting: _Waiting = _Waiting()


class _ContainerStatus(Value, frozen=True):
    state: _State = _State()
    restart_count: int = 0

    @property
    def fails(self) -> bool:
        waits = self.state.waiting.reason.endswith(_CANNOT_START)
        return waits or self.restart_count >= _CRASH_LOOP


class Status(Value, frozen=True):
    phase: str = ""
    start_time: datetime | None = None
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()

    def __post_init__(self) -> None:
        """Drop what is not used, since the whole list of pods is held in memory."""
        force_setattr(self, "conditions", tuple(c for c in self.conditions if c.type == "Ready"))
        force_setattr(self, "container_statuses", shared(self.container_statuses))
