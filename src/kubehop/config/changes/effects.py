"""What a change of settings takes beyond restarting the components whose files it changes."""

from kubehop.config.changes.notes import notes
from kubehop.config.changes.refusals import refusals, within
from kubehop.config.settings import Settings, changes
from kubehop.model.difference import Difference
from kubehop.model.planning.finding import Finding
from kubehop.model.value import Value

# A kubelet whose state file was written under other settings refuses to start. For each file: the
# policy field, its default, and what else the file records under any other policy.
_STATE_FILES = {
    "cpu_manager_state": (
        "cpuManagerPolicy",
        "none",
        ("cpuManagerPolicyOptions", "reservedSystemCPUs", "kubeReserved.cpu", "systemReserved.cpu"),
    ),
    "memory_manager_state": ("memoryManagerPolicy", "None", ("reservedMemory",)),
}
# Running pods were placed or built under the old value, and a restarted kubelet would fail them.
_DRAIN_FIRST = (
    "kubelet.cgroupDriver",
    "kubelet.cgroupRoot",
    "kubelet.cgroupsPerQOS",
    "kubelet.containerRuntimeEndpoint",
    "kubelet.podLogsDir",
    "kubelet.topologyManagerPolicy",
    "kubelet.topologyManagerPolicyOptions",
    "kubelet.topologyManagerScope",
    "kubelet.userNamespaces",
)


class Effects(Value, frozen=True):
    refusals: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    drain: bool
    """Whether a node must be drained before its kubelet restarts."""
    state_files: tuple[str, ...]
    """Files in the kubelet's folder to set aside while it is stopped."""


def effects(old: Settings, new: Settings) -> Effects:
    """Work out what a change of settings is refused for, warns of, and needs on each node."""
    changed = changes(old, new)
    state_files = tuple(name for name in _STATE_FILES if _is_stale(name, old, new, changed))
    return Effects(
        refusals=tuple(refusals(old, new, changed)),
        notes=tuple(notes(old, new, changed)),
        drain=bool(state_files) or any(within(change, *_DRAIN_FIRST) for change in changed),
        state_files=state_files,
    )


def _is_stale(name: str, old: Settings, new: Settings, changed: tuple[Difference, ...]) -> bool:
    field, default, inputs = _STATE_FILES[name]
    before, after = (settings.kubelet.get(field) or default for settings in (old, new))
    keys = [f"kubelet.{each}" for each in inputs]
    return before != after or (after != default and any(within(c, *keys) for c in changed))
