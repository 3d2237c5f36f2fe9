"""How a command declares the shared options that it uses.

`@uses(...)` is the one source for the command's help, its completion, its page in the docs, and
the options that it refuses. The sets below are the usual pieces of a declaration.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

from kubehop.cli.options.shared import NAMES, Options, Usage

Command = TypeVar("Command", bound=Callable[..., Any])

OUTPUT = frozenset({"output"})
API = OUTPUT | {"kubeconfig", "context", "api_tunnel", "ssh_config", "config"}
"""The command talks to the API server, perhaps through an SSH tunnel."""
NODES = API | {
    "transport",
    "node_image",
    "ssh_user",
    "ask_sudo_password",
    "local_node",
    "inventory",
    "accept_new_host_keys",
    "cluster",
}
"""It also logs in to nodes."""
OUTAGE = frozenset({"control_plane"})
"""It also works while the API is down."""
RENDERS = NODES | {"binaries", "patches", "show_secrets"}
"""It also lets kubeadm render manifests there, and shows how they differ."""

ROUTE = frozenset({"via", "workers", "addon", "selector"})
UPKEEP = frozenset({"run", "script", "reboot", "reboot_if_needed", "runtime", "runtime_archives"})
"""It works on each host while that is drained."""
VERSION_CHANGE = (ROUTE | UPKEEP) | {
    "skip_phases",
    "only_phases",
    "upgrade_config",
    "drain_patches",
}
"""It plans a change of version."""
EDITS = frozenset({"patches", "drop_edit"})
"""It carries hand edits."""

LOGGED = frozenset({"backup_dir", "record"})
"""It takes the lock and writes a log."""
APPROVED = LOGGED | {"yes", "waive"}
"""It also shows a plan with its checks, and asks."""
BACKS_UP = frozenset({"no_backup"})
"""It gets the engine's backup. An upgrade has the phase `backup` instead."""
TIMES = frozenset({"until", "window"})
"""It can pause between steps."""
RESTARTS = TIMES | {"gate", "gate_condition", "gate_timeout", "lb_hook", "hook_timeout"}
"""It restarts or disturbs the control plane, one node at a time."""
NODE_HOOKS = frozenset({"before_node", "after_node"})
PACE = frozenset({"max_unavailable", "drain_estimate", "no_canary", "window"})
"""It estimates how long the workers take."""
ROLLS = (RESTARTS | NODE_HOOKS | PACE) | {
    "while_drained",
    "drain_timeout",
    "detach_timeout",
    "zone_label",
    "pool_label",
    "max_failures",
    "no_taint",
}
"""It also drains nodes and restarts kubelets."""


def uses(
    *options: Collection[str],
    acts: bool = False,
    accepts: Collection[str] = (),
    with_switch: Mapping[str, Usage] | None = None,
) -> Callable[[Command], Command]:
    """Declare the shared options of a command, which has a parameter `options: Options`.

    `options` are sets of field names of `Options`. Only these appear in the help.
    `acts` says that the command changes something. It then refuses hooks and times that it lacks.
    `accepts` names options that would be refused, but are harmless here.
    `with_switch` gives another usage for when one of the command's own switches is on.
    """
    usage = Usage(frozenset(accepts).union(*options), acts)
    variants = dict(with_switch or {})
    shown = frozenset[str]().union(*options, *(each.options for each in variants.values()))
    if unknown := (usage.options | shown) - NAMES:
        raise ValueError(f"There is no shared option {min(unknown)!r}.")

    def declare(command: Command) -> Command:
        # cyclopts reads the parameter's type, and checks the default against it.
        own_options = command.__annotations__["options"] = _showing(shown)
        command.__kwdefaults__ = {**(command.__kwdefaults__ or {}), "options": own_options()}
        vars(command).update(usage=usage, usage_with_switch=variants)
        return command

    return declare


def usage_of(command: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[str, Usage]:
    """Return the switch that selects a variant of the command ("" if none does), and the usage."""
    declared = vars(command)
    for switch, usage in declared["usage_with_switch"].items():
        if arguments[switch]:
            return switch, usage
    return "", declared["usage"]


def usages_of(command: object) -> list[Usage]:
    """Return the usage of every variant of a command. One without shared options has none."""
    declared = vars(command)
    if "usage" not in declared:
        return []
    return [declared["usage"], *declared["usage_with_switch"].values()]


def _showing(shown: Collection[str]) -> type[Options]:
    """Make a subclass of `Options` that parses every option, and hides the others from help."""
    hidden = {
        field.name: Annotated[field.type, Parameter(show=False)]
        for field in fields(Options)
        if field.name not in shown
    }
    return type(
        "Options", (Options,), {"__annotations__": hidden, "__module__": Options.__module__}
    )
