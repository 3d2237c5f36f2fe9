"""The tree of commands. Each is imported only when it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cyclopts import App, Parameter

_COMMANDS = {
    "status": ("inspect:status", "Show what runs on each node."),
    "upgrade route": ("route:route", "Show the hops and worker rolls."),
    "upgrade plan": ("upgrade:plan", "Show the route, the checks and the diff."),
    "upgrade diff": ("upgrade:diff", "Show what an upgrade changes, and why."),
    "upgrade apply": ("upgrade:apply", "Upgrade, or finish an upgrade."),
    "upgrade phases": ("route:phases", "List the phases that can be skipped or run alone."),
    "upgrade skips": ("upgrade:skips", "List or change the skips that the cluster stores."),
    "snapshot": ("upgrade:snapshot", "Save all that a plan needs, to plan offline."),
    "fetch": ("fetch:fetch", "Download what a route needs, for a cluster with no internet."),
    "drift": ("inspect:drift", "List hand edits, or store them where kubeadm keeps them."),
    "diff": ("inspect:diff", "Compare two manifests or configs by meaning, offline."),
    "config": ("config:app", "Read and change a running cluster's settings."),
    "certs": ("certs:app", "List and renew certificates."),
    "rotate": ("rotate:app", "Replace a key or the CAs while the cluster runs."),
    "etcd": ("etcd:app", "Maintain the cluster's etcd."),
    "nodes": ("nodes:app", "Patch, reboot, remove and join nodes."),
    "backup": ("backup:app", "Work with the backups of a cluster."),
    "pools": ("declared:pools", "Say what each pool's new nodes may run now."),
    "reconcile": ("declared:reconcile", "Bring the cluster to what a file declares."),
    "operator": ("operator:app", "Keep a cluster as a resource in it declares."),
    "unlock": ("inspect:unlock", "Remove the lock of a run that is dead."),
    "completion": ("completion:completion", "Print a script that completes commands in a shell."),
    "lab": ("labs.lab:app", "Boot, use and remove a throwaway real cluster."),
    "rehearse": ("labs.rehearse:rehearse", "Try an upgrade on a throwaway twin of the cluster."),
    "demo": ("labs.demo:demo", "Upgrade a hand-edited lab cluster under load."),
}
"""By its words, each command or group: where it is in `commands`, and its line in the help."""


def tree(tokens: Sequence[str] = ()) -> App:
    """Build the tree. The command that `tokens` name takes its help from its own docstring."""
    app = App(
        name="kubehop",
        help="Upgrade and reconfigure existing kubeadm clusters, keeping every hand edit.",
        version=_version,
        # The first page has no markup, and a Markdown parser is slow to load.
        help_format="plaintext" if list(tokens) in (["--help"], ["-h"]) else "markdown",
        default_parameter=Parameter(negative=()),
        exit_on_error=False,
        print_error=False,
    )
    upgrade = app.command(App(name="upgrade", help="Plan and apply an upgrade.", sort_key=1))
    for order, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        words = name.split()
        chosen = list(tokens[: len(words)]) == words
        (upgrade if words[1:] else app).command(
            f"kubehop.cli.commands.{target}",
            name=words[-1],
            sort_key=order,
            help=None if chosen else summary,
        )
    return app


def dispatch(tokens: list[str]) -> int:
    """Run the command that `tokens` name, unless it would ignore one of its options."""
    app = tree(tokens)
    function, bound, _ = app.parse_args(tokens)
    bound.apply_defaults()
    if options := bound.arguments.get("options"):
        from kubehop.cli.options.unused import refuse_unused, unused_in
        from kubehop.cli.options.usage import usage_of

        command = " ".join(app.parse_commands(tokens)[0])
        switch, usage = usage_of(function, bound.arguments)
        if switch:
            command += f" --{switch.replace('_', '-')}"
        options = bound.arguments["options"] = replace(options, command=command, usage=usage)
        refuse_unused(f"`kubehop {command}`", unused_in(options))
    return int(function(*bound.args, **bound.kwargs) or 0)


def commands(at: App, *words: str) -> Iterator[list[str]]:
    """Yield the words of each command that runs, in the order of the tree."""
    below = _subcommands(at)
    if not below:
        yield list(words)
    for name in below:
        yield from commands(at[name], *words, name)


def command_first(tokens: Sequence[str]) -> list[str]:
    """Move options that stand before or between the command's words behind them, for cyclopts."""
    if len(tokens) < 2:
        return list(tokens)
    command: list[str] = []
    options: list[str] = []
    rest, at = list(tokens), tree()
    while rest and _subcommands(at):
        if rest[0].startswith("-") and rest[0] != "--":
            width = 2 if _takes_next_word(at, rest) else 1
            options, rest = options + rest[:width], rest[width:]
        elif rest[0] in at:
            at = at[rest[0]]
            command.append(rest.pop(0))
        else:  # This word goes before the options, so that it is the one reported as unknown.
            return [*command, *rest, *options]
    return [*command, *options, *rest]


def _takes_next_word(at: App, tokens: Sequence[str]) -> bool:
    """Say whether the first token is an option whose value is the second."""
    option, *rest = tokens
    attached = "=" in option or (option[1:2] != "-" and len(option) > 2)
    if attached or not rest or option in at:
        return False
    for command in _commands_named(at, rest):
        for argument in command.assemble_argument_collection():
            if option in argument.names:
                return not argument.is_flag()
    return rest[0] not in at  # An unknown option must not swallow the command.


def _commands_named(at: App, words: Sequence[str]) -> Iterator[App]:
    """Yield the commands whose words are all among `words`. Only these are imported."""
    if not (below := _subcommands(at)):
        yield at
    for name in dict.fromkeys(words):
        if name in below:
            yield from _commands_named(at[name], words)


def _subcommands(at: App) -> list[str]:
    return [name for name in at if not name.startswith("-")]


def _version() -> str:
    from importlib.metadata import version

    return version("kubehop")
