"""What runs on the nodes, as far as a drain needs to know it.

A cluster may have 150,000 pods, so these values are small and equal parts are shared. Only
obstacles go into a snapshot.
"""

from typing import Literal

from msgspec import field

from kubehop.model.value import Document, Value

Amounts = dict[str, int]
"""By resource, in thousandths of its unit."""


class Obstacle(Value, frozen=True):
    """Something that a drain would destroy, or wait for."""

    node: str
    """Empty if it is about the whole cluster."""
    pod: str
    """The pod, Job, budget, webhook or list that it is about."""
    check: str
    detail: str = ""
    certain: bool = True
    workload: str = ""
    """What that pod or Job belongs to, as `namespace/name`."""

    @property
    def subject(self) -> str:
        """What its finding and its waiver go by."""
        return self.workload or self.pod


class Taint(Value, frozen=True):
    key: str
    effect: str
    value: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator != "Equal" or self.value == taint.value)
        )


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Term(Value, frozen=True):
    """A node must meet all of it."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


Choice = tuple[Term, ...]
"""A node must meet one of them."""


class Rules(Value, frozen=True):
    """Which nodes a pod may run on, however full they are."""

    tolerations: tuple[Toleration, ...] = ()
    affinity: tuple[Choice, ...] = ()
    """Its node selector and its required node affinity."""
    volumes: tuple[Choice, ...] = ()
    """Where its persistent volumes can be reached."""

    def tolerate(self, taint: Taint) -> bool:
        return any(each.covers(taint) for each in self.tolerations)


class Apart(Value, frozen=True):
    """Required anti-affinity to pods of the same namespace."""

    topology_key: str
    selector: Document


class Pod(Value, frozen=True):
    namespace: str
    name: str
    node: str
    """Empty until it is scheduled."""
    labels: dict[str, str]
    controller: str
    """The kind of what would replace it, if anything."""
    health: Literal["ready", "starting", "failing", "ending"]
    """`failing` has lasted too long to be a start or a restart."""
    pending: bool = False
    stays: bool = False
    empty_dir: bool = False
    """It has emptyDir data that may matter."""
    rules: Rules = Rules()
    requests: tuple[tuple[str, int], ...] = ()
    apart: tuple[Apart, ...] = ()
    grace: int = 30
    """The seconds that it may take to end."""
    protection: str = ""
    """The annotation that marks it as not safe to evict."""
    job: str = ""
    """The Job that it belongs to, as `namespace/name`."""
    index_failures: int = 0
    """How often its index of that Job has failed."""
    workload: str = ""
    """Its Deployment, CronJob or other controller, as `namespace/name`."""
    safe_to_evict: bool = False
    """An annotation says that it may go, with all that it holds."""

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def asks_budget(self) -> bool:
        """Whether a drain evicts it, and the API server then consults its budget."""
        return not (self.stays or self.pending or self.health == "ending")


class Job(Value, frozen=True):
    """How many evictions a Job survives. None stands for any number."""

    retries: int | None = None
    """Those that are left."""
    retries_per_index: int | None = None
    """Used ones included."""
    no_retry: str = ""
    """Why it survives none, whatever its limits."""


class NodeCapacity(Value, frozen=True):
    """A node, as the scheduler sees it."""

    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    """Those that keep pods off and outlast the run: a cordon counts unless it is kubehop's."""
    allocatable: Amounts
    usable: bool = True
    """It takes pods right now: Ready, under no pressure, and not cordoned."""


class Budget(Value, frozen=True):
    namespace: str
    name: str
    selector: Document | None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    expected: int = 0
    """The replicas that its controller counts on, or 0 if it has not said."""
    allowed: int = 0
    """The evictions that its controller would allow right now."""
    lets_unready_go: bool = False
    owned: bool = False
    spare: int = 0
    """The evictions that its controller would allow with every pod Ready."""

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"


class Webhook(Value, frozen=True):
    """One that must answer before a pod is created, and that pods of this cluster serve."""

    name: str
    namespace: str
    backends: Document
    """The selector of its Service."""
    covers_namespace: bool
    """Whether it is asked about its own namespace."""
    object_selector: Document
    conditional: bool = False
    """It has match conditions, which only an API server can evaluate."""


class Workloads(Value, frozen=True):
    """None stands for a list that was not read."""

    pods: tuple[Pod, ...] = ()
    """Without those that have finished."""
    rooms: tuple[NodeCapacity, ...] | None = None
    budgets: tuple[Budget, ...] | None = None
    webhooks: tuple[Webhook, ...] = ()
    jobs: dict[str, Job] = field(default_factory=dict)
    """By `namespace/name`."""
