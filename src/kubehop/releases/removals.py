"""What a minor takes away: settings that it no longer starts with, APIs, labels and taints."""

from kubehop.model.value import Value


class RemovedApi(Value, frozen=True, forbid_unknown_fields=True):
    api_version: str
    kind: str
    resource: str = ""
    """Its name in URLs. Empty for kinds that nobody applies from a file."""
    successor: str = ""
    """The API version to move to, which the minor before serves too. Empty if the kind is gone."""


class RemovedValue(Value, frozen=True, forbid_unknown_fields=True):
    """The kubelet and kube-proxy only log an unknown field, but exit on an unknown value."""

    component: str
    field: str
    """Its dotted path in the component's config."""
    value: str


class Removals(Value, frozen=True, forbid_unknown_fields=True):
    """Flags and gates are the well-known ones only. A binary that can be asked knows better."""

    flags: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (msgspec copies the default)
    """By binary, or under `all` for each of Kubernetes' own."""
    gates: tuple[str, ...] = ()
    locked_on: tuple[str, ...] = ()
    """Gates that may no longer be set to false. Recorded from 1.35."""
    locked_off: tuple[str, ...] = ()
    """Gates that may no longer be set to true. Recorded from 1.35."""
    kubeadm_gates: tuple[str, ...] = ()
    admission_plugins: tuple[str, ...] = ()
    runtime_config: tuple[str, ...] = ()
    """API versions that `--runtime-config` may not even name. Most unserved ones are harmless."""
    values: tuple[RemovedValue, ...] = ()
    apis: tuple[RemovedApi, ...] = ()
    labels: dict[str, str] = {}  # noqa: RUF012
    """Node labels that its kubeadm takes off, and the successor of each."""
    taints: dict[str, str] = {}  # noqa: RUF012
    """Taints that its kubeadm gives a successor, so that tolerating them is no longer enough."""

    def flags_of(self, binary: str) -> tuple[str, ...]:
        shared = self.flags.get("all", ()) if binary.startswith("kube") else ()
        return self.flags.get(binary, ()) + shared

    def forbids(self, gate: str, on: bool) -> bool:
        """Whether this minor locks the gate to the other value."""
        return gate in (self.locked_off if on else self.locked_on)
