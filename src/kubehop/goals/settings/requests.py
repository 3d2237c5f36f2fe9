"""The requests behind `config set` and `config unset`, which the Python API makes too."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from kubehop.config import settings
from kubehop.config.settings import Settings
from kubehop.errors import InputError
from kubehop.model.events import Event, Listener
from kubehop.plan.settings.request import SettingsRequest


def set_and_unset(
    assignments: Sequence[str], removals: Sequence[str], listener: Listener
) -> SettingsRequest:
    """Return the request that sets each KEY=VALUE, and takes each removal back to its default."""
    removals = [key.strip() for key in removals]
    unwarned = set(removals)

    def edit(now: Settings) -> Settings:
        # A key that is not stored may still name a hand edit.
        if stored := [key for key in removals if settings.lookup(now, key) is not None]:
            now = settings.unset(now, stored)
        return settings.assign(now, assignments) if assignments else now

    def warn(now: Settings, key: str) -> None:
        if key not in removals:
            return
        settings.unset(now, [key])  # Only now is it known to be no hand edit, and may be mistyped.
        if key in unwarned and settings.lookup(now, key) is None:
            unwarned.remove(key)
            listener(Event(key, "it is neither stored nor a hand edit", "warning"))

    keys = (*(text.partition("=")[0].strip() for text in assignments), *removals)
    title = "unset" if removals and not assignments else "set"
    return SettingsRequest(title, edit, keys=keys, on_idle_key=warn)


def require_sendable(path: str) -> None:
    """Refuse a path on the nodes that a file for a setting must not be sent to."""
    if not re.fullmatch(r"(/[\w.+@-]+){2,}", path) or ".." in PurePosixPath(path).parts:
        raise InputError(f"Cannot send a file to {path!r}. Name a path such as /etc/audit/a.yaml.")
    if path.startswith("/etc/kubernetes/manifests/"):
        raise InputError(f"{path} would be run as a pod. Choose another folder.")
