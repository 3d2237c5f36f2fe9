"""Upgrade and reconfigure existing kubeadm clusters over SSH.

The names in `__all__` are the public API. docs/python.md shows their use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubehop.api.backups import create_backup, restore_backup, verify_backup
    from kubehop.api.certificates import get_certificates, renew_certificates
    from kubehop.api.settings import (
        SettingsChange,
        apply_settings,
        get_settings,
        plan_settings,
        roll_back_settings,
    )
    from kubehop.api.upgrades import apply_upgrade, get_drift, get_status, plan_upgrade
    from kubehop.errors import InputError, KubehopError, PartialError, PausedError, RefusedError
    from kubehop.model.events import Event
    from kubehop.model.planning.limits import Limits
    from kubehop.model.planning.plan import Plan
    from kubehop.model.planning.request import Pool, Request, Skip
    from kubehop.model.records import BackupIndex
    from kubehop.model.status import CertificateStatus, Drift, Status
    from kubehop.model.version import Version
    from kubehop.observe.connection import Connection

__all__ = [
    "BackupIndex",
    "CertificateStatus",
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
    "SettingsChange",
    "Skip",
    "Status",
    "Version",
    "apply_settings",
    "apply_upgrade",
    "create_backup",
    "get_certificates",
    "get_drift",
    "get_settings",
    "get_status",
    "plan_settings",
    "plan_upgrade",
    "renew_certificates",
    "restore_backup",
    "roll_back_settings",
    "verify_backup",
]
_HOMES = (
    *("errors", "model.version", "model.events", "model.records", "model.status"),
    *("model.planning.request", "model.planning.limits", "model.planning.plan"),
    *("api.upgrades", "api.settings", "api.certificates", "api.backups"),
)
"""The modules that hold those names, the quickest to import first."""


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that `kubehop --help` need not load SSH and TLS."""
    if name in __all__:
        for home in _HOMES:
            if value := getattr(import_module(f"kubehop.{home}"), name, None):
                return value
    raise AttributeError(f"module 'kubehop' has no attribute {name!r}")
