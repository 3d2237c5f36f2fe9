"""Upgrade and reconfigure existing kubeadm clusters over SSH.

The names in `__all__` are the public API. docs/python.md shows their use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubehop.api import apply_upgrade, get_drift, get_status, plan_upgrade
    from kubehop.errors import InputError, KubehopError, PartialError, PausedError, RefusedError
    from kubehop.model.events import Event
    from kubehop.model.planning.limits import Limits
    from kubehop.model.planning.plan import Plan
    from kubehop.model.planning.request import Pool, Request, Skip
    from kubehop.model.status import Drift, Status
    from kubehop.model.version import Version
    from kubehop.observe.connection import Connection

__all__ = [
    "Connection",
    "Drift",
    "Event",
    "InputError",
    "KubehopError",
    "Limits",
    "PartialError",
    "PausedError",
    "Plan",
    "Pool",
    "RefusedError",
    "Request",
    "Skip",
    "Status",
    "Version",
    "apply_upgrade",
    "get_drift",
    "get_status",
    "plan_upgrade",
]
_HOMES = (
    "errors",
    "model.version",
    "model.planning.request",
    "model.events",
    "model.planning.plan",
    "model.status",
    "api",
)


def __getattr__(name: str) -> object:
    """Imported on first use, so that `kubehop --help` need not load SSH and TLS."""
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f"kubehop.{home}"), name, None):
                return found
    raise AttributeError(f"module 'kubehop' has no attribute {name!r}")
