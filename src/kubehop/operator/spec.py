"""The spec of the KubeadmCluster resource. It holds no command, no hook and no URL."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from kubehop.errors import InputError
from kubehop.files.declaration import ClusterFields, Declaration, DeclaredPool, PoolFields, checked
from kubehop.goals.rotate.endpoint.scheme import KEY as ENDPOINT
from kubehop.model.planning.limits import WIDTH
from kubehop.model.value import Document
from kubehop.model.window import Window

_CONFIG = ConfigDict(
    extra="forbid",
    frozen=True,
    use_attribute_docstrings=True,
    alias_generator=to_camel,
    coerce_numbers_to_str=True,
)
Duration = Annotated[str, Field(pattern=r"^(0|([0-9]+(\.[0-9]+)?(h|m|s))+)$")]


class PoolSpec(PoolFields):
    """Workers that are treated alike. A node belongs to the first pool that selects it."""

    model_config = _CONFIG


class LimitsSpec(BaseModel):
    """The pace of a run. Each replaces the operator's option of the same name."""

    model_config = _CONFIG

    max_unavailable: str | None = Field(default=None, pattern=f"^{WIDTH}$")
    """Workers to roll at once: a count or a percentage."""
    max_failures: int | None = Field(default=None, ge=1)
    """Start no more workers once this many have failed."""
    drain_timeout: Duration | None = None
    """The time limit for one node's drain, such as 10m."""
    drain_estimate: Duration | None = None
    """What a drain usually takes here, for the plan's duration and for windows."""
    detach_timeout: Duration | None = None
    """How long to wait for a drained node's volumes to detach."""
    zone_label: str | None = None
    """Roll one zone or rack at a time, going by this node label."""
    pool_label: str | None = None
    """Each value of this node label is a pool, with its own canary and limit."""


class RotateSpec(BaseModel):
    """Each new text, such as a date, asks for one rotation. Taking it away again aborts that."""

    model_config = _CONFIG

    encryption_key: str = ""
    """As `kubehop rotate encryption-key`."""
    service_account_key: str = ""
    """As `kubehop rotate service-account-key`."""
    ca: str = ""
    """As `kubehop rotate ca`. At each pause it waits for `approve`, whatever `approval` says."""
    authorities: list[Literal["cluster", "front-proxy", "etcd"]] = []
    """The CAs to rotate. The default is all."""
    same_key: bool = False
    """Only extend the life of the CAs."""
    no_pause: bool = False
    """Do not wait for clients outside the cluster."""


class HostsSpec(BaseModel):
    """What is done to the hosts. With a new `version`, each is drained once for all of it."""

    model_config = _CONFIG

    runtime: str | None = Field(default=None, pattern=r"^[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}$")
    """The version of containerd, as `kubehop nodes runtime` takes it."""
    reboot: str = Field(default="", pattern=r"^[A-Za-z0-9._:-]{0,63}$")
    """Each new text, such as 2027-01, asks for one reboot of every node."""
    only_if_needed: bool = False
    """Reboot only the nodes that ask for it."""


class Spec(ClusterFields):
    """The cluster as it should be. What is left out stays as it is."""

    model_config = _CONFIG

    pools: list[PoolSpec] = []  # noqa: RUF012 (pydantic copies the default)
    unset: list[str] = []  # noqa: RUF012
    """Settings to remove. `kubectl apply` drops a null in `settings`."""
    approval: Literal["manual", "automatic"] = "manual"
    """Whether a plan waits for `approve`."""
    approve: str = ""
    """The `status.plan.digest` of the plan to run."""
    paused: bool = False
    """Stop after the step in hand, and start nothing."""
    windows: list[Annotated[str, checked(Window.parse)]] = []  # noqa: RUF012
    """Work only within these, such as 'Sat,Sun 22:00-04:00 Europe/Berlin'."""
    limits: LimitsSpec = LimitsSpec()
    waivers: list[str] = []  # noqa: RUF012
    """Checks to go ahead despite, as --waive takes them."""
    drop_edits: list[str] = []  # noqa: RUF012
    """The IDs of hand edits to remove."""
    renew_certificates_before_days: int | None = Field(default=None, ge=1, le=300)
    """Renew the control plane's certificates this long before they expire, with no approval."""
    rotate: RotateSpec = RotateSpec()
    hosts: HostsSpec = HostsSpec()

    @property
    def declaration(self) -> Declaration:
        """The part of it that a file for `reconcile` can say."""
        shared = {name: getattr(self, name) for name in ClusterFields.model_fields}
        settings = {key: value for key, value in self.settings.items() if key != ENDPOINT}
        shared["settings"] = settings | dict.fromkeys(self.unset)  # The endpoint is a rotation.
        return Declaration(**shared, pools=[DeclaredPool(**dict(pool)) for pool in self.pools])


def read_spec(resource: Document) -> Spec:
    """Check the resource's spec. Raises one InputError with every mistake."""
    try:
        spec = Spec.model_validate(resource.get("spec") or {})
    except ValidationError as error:
        problems = (
            f"spec.{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise InputError("\n".join(problems)) from None
    if both := spec.settings.keys() & set(spec.unset):
        raise InputError(f"spec.settings and spec.unset both name {min(both)}. Remove one.")
    if len({pool.name for pool in spec.pools}) < len(spec.pools):
        raise InputError("spec.pools has two pools of one name. Rename one.")
    return spec
