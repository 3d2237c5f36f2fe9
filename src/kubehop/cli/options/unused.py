"""Refusing the shared options that a command would ignore, where that would mislead the operator.

Every command accepts the other shared options, such as --kubeconfig, --yes and --waive. A command
that changes nothing also accepts the options of a run, so that one line serves `plan` and `apply`.
"""

from collections.abc import Collection, Iterable

from kubehop.cli.options.shared import Options
from kubehop.cli.options.usage import EDITS, NODE_HOOKS, TIMES, VERSION_CHANGE
from kubehop.errors import InputError

_SHAPE_THE_PLAN = VERSION_CHANGE | EDITS
_GUARD_THE_RUN = (TIMES | NODE_HOOKS) | {
    "no_backup",
    "gate",
    "gate_condition",
    "lb_hook",
    "while_drained",
    "only_canaries",
}


def unused_in(options: Options) -> list[str]:
    """Name the options that are set, and that their command would ignore to the operator's harm."""
    if not (usage := options.usage):
        return []
    misleading = _SHAPE_THE_PLAN | _GUARD_THE_RUN if usage.acts else _SHAPE_THE_PLAN
    return given(options, misleading - usage.options)


def given(options: Options, among: Collection[str]) -> list[str]:
    """Name those of the options that are set."""
    return [name for name, value in vars(options).items() if value and name in among]


def refuse_unused(subject: str, names: Iterable[str]) -> None:
    """Raise InputError if there is any name."""
    if flags := [flag(name) for name in names]:
        them = "them" if flags[1:] else "it"
        raise InputError(f"{subject} does not use {', '.join(flags)}. Leave {them} out.")


def flag(name: str) -> str:
    """Spell a field of `Options` as it is typed."""
    return "--selector (-l)" if name == "selector" else f"--{name.replace('_', '-')}"
