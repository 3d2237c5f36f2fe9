"""What was read of a host to tell whether it would come through its upkeep."""

from kubehop.model.value import Value


class RuntimeSetup(Value, frozen=True):
    """How containerd is set up. The config itself is left out, since it may hold passwords."""

    config_path: str
    removed_in_2: tuple[str, ...] = ()
    """What the config uses, and containerd 2 no longer has."""
    names_plugins_briefly: bool = False
    """It is of version 1, and has settings that containerd 2 would ignore."""
    deprecations: tuple[str, ...] = ()
    """What containerd has seen in use since it started."""


class Readiness(Value, frozen=True):
    lost_at_boot: tuple[str, ...] = ()
    """Read if the plan may reboot the host."""
    runtime: RuntimeSetup | None = None
    """Read if the plan moves containerd."""
