"""Shared options that a command would pass over, where that would mislead the operator.

Every command accepts the other shared options, such as --kubeconfig, --yes and --waive. A command
that changes nothing also accepts the options of a run, so that one line serves `plan` and `apply`.
"""

from collections.abc import Collection, Iterable

from kubehop.cli.options.shared import Options
from kubehop.errors import InputError

_ROUTE = frozenset({"via", "workers", "addon"})
_PHASES = frozenset({"skip_phases", "only_phases", "upgrade_config", "drain_patches"})
_EDITS = frozenset({"patches", "drop_edit"})
VERSION_CHANGE = _ROUTE | _PHASES | {"selector"}
"""The options that say how the version changes."""
_PLAN = VERSION_CHANGE | _EDITS

_TIMES = frozenset({"until", "window"})
_RESTARTS = _TIMES | {"gate", "gate_condition", "lb_hook", "before_node", "after_node"}
_ROLLS = _RESTARTS | {"while_drained"}
_RUN = _ROLLS | {"only_canaries"}

_LOOKS: dict[str, frozenset[str]] = {
    **dict.fromkeys(("upgrade plan", "upgrade diff", "snapshot"), _PLAN),
    "upgrade route": _ROUTE | _EDITS | {"selector"},  # No patch or edit changes a route.
    "fetch": _PLAN - {"patches"},  # It fetches for the whole route, which covers any part of it.
    "drift": frozenset({"patches"}),
    "config diff": _EDITS | {"selector"},
}
"""What each command that only looks takes. One that is in neither table takes none of `_PLAN`."""

_ACTS: dict[str, frozenset[str]] = {
    **dict.fromkeys(("upgrade apply", "reconcile"), _PLAN | _RUN),
    **dict.fromkeys(
        ("config set", "config unset", "config edit", "config apply"),
        _EDITS | _ROLLS | {"selector"},
    ),
    "config rollback": _EDITS | _ROLLS,  # It goes by the selector of what it takes back.
    "certs renew": _RESTARTS,
    "drift --adopt": _EDITS | _TIMES,
    "rehearse": _PLAN,
    **dict.fromkeys(("backup create", "backup restore", "backup prune"), frozenset()),
    **dict.fromkeys(("upgrade skips", "config confirm", "unlock"), frozenset()),
}
"""What each command that acts takes."""


def unused_by(command: str, options: Options) -> list[str]:
    """The names of the options that are set, and that the command would pass over."""
    if command in _ACTS:
        return given(options, (_PLAN | _RUN) - _ACTS[command])
    return given(options, _PLAN.difference(_LOOKS.get(command, ())))


def acts(command: str) -> bool:
    return command in _ACTS


def given(options: Options, among: Collection[str]) -> list[str]:
    """The names of those options that are set, in the order of --help."""
    return [name for name, value in vars(options).items() if value and name in among]


def refuse_unused(subject: str, names: Iterable[str]) -> None:
    """Raise InputError if there is any name."""
    if flags := [flag(name) for name in names]:
        them = "them" if flags[1:] else "it"
        raise InputError(f"{subject} does not use {', '.join(flags)}. Leave {them} out.")


def flag(name: str) -> str:
    return "--selector (-l)" if name == "selector" else f"--{name.replace('_', '-')}"
