"""Read, change and roll back a cluster's settings."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kubehop.api.arguments import checked_names, patches_in
from kubehop.api.calls import DEFAULT_LIMITS, Approve, on_cluster, reach
from kubehop.config import settings
from kubehop.diff.redact import redact_file
from kubehop.engine.converge import preview
from kubehop.errors import InputError
from kubehop.goals.settings.goal import ChangeSettings
from kubehop.goals.settings.requests import require_sendable, set_and_unset
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.value import to_json
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.observe.connection import Connection
from kubehop.plan.settings.history import settings_of
from kubehop.plan.settings.request import rollback_goal


@dataclass(frozen=True, kw_only=True)
class SettingsChange:
    """What `kubehop config set` and `config unset` take. Keys are such as `kubelet.maxPods`."""

    set: Mapping[str, object] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """Text to send to each control-plane node, by its path there."""
    selector: str = ""
    """Only the kubelets of the nodes with these labels change."""
    drop_edits: tuple[str, ...] = ()
    waivers: tuple[str, ...] = ()


def get_settings(connection: Connection, key: str | None = None) -> Any:
    """Return the stored settings as plain data, or the stored value of one key. Not redacted."""
    stored = settings_of(on_cluster(connection, lambda access: read_api(access.api)))
    return json.loads(to_json(settings.lookup(stored, key) if key else stored))


def plan_settings(
    connection: Connection, change: SettingsChange, *, patches: Path | None = None
) -> Plan:
    """Plan a change of settings. The steps hold unredacted files."""

    async def work(access: Access) -> Plan:
        return (await preview(access, _goal(change, patches, ignore), DEFAULT_LIMITS)).plan

    return on_cluster(connection, work)


def apply_settings(
    connection: Connection,
    change: SettingsChange,
    *,
    approve: Approve,
    patches: Path | None = None,
    limits: Limits = DEFAULT_LIMITS,
    listener: Listener = ignore,
) -> Plan:
    """Plan, ask `approve`, and change the settings. Returns the plan that was approved."""

    async def work(access: Access) -> Plan:
        return await reach(access, _goal(change, patches, listener), approve, limits)

    return on_cluster(connection, work, listener)


def roll_back_settings(
    connection: Connection,
    revision: int | None = None,
    *,
    approve: Approve,
    waivers: tuple[str, ...] = (),
    patches: Path | None = None,
    limits: Limits = DEFAULT_LIMITS,
    listener: Listener = ignore,
) -> Plan:
    """Undo the last change, or every change after that revision. Returns the approved plan."""
    waivers = checked_names("waivers", waivers)

    async def work(access: Access) -> Plan:
        request = replace(rollback_goal(await read_api(access.api), revision), waivers=waivers)
        goal = ChangeSettings(request, patches_in(patches, listener))
        return await reach(access, goal, approve, limits)

    return on_cluster(connection, work, listener)


def _goal(change: SettingsChange, patches: Path | None, listener: Listener) -> ChangeSettings:
    if not (change.set or change.unset or change.files):
        raise InputError("The change is empty. Give it `set`, `unset` or `files`.")
    for path, text in change.files.items():
        require_sendable(path)
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"The text for {path} is not valid Unicode. Read the file as UTF-8.")
        redact_file(text)  # So that its secrets are known where a message quotes them.
    assignments = [f"{key}={_as_text(key, value)}" for key, value in change.set.items()]
    request = replace(
        set_and_unset(assignments, checked_names("unset", change.unset), listener),
        files=change.files,
        selector=change.selector,
        drop_edits=checked_names("drop_edits", change.drop_edits),
        waivers=checked_names("waivers", change.waivers),
    )
    return ChangeSettings(request, patches_in(patches, listener))


def _as_text(key: str, value: object) -> str:
    if value is None:
        raise InputError(f"The value of {key} is None. To remove the setting, list it in `unset`.")
    try:
        return value if isinstance(value, str) else json.dumps(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"The value of {key} is not plain data: {error}.") from None
