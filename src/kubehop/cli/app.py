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
    "backup": ("backup:app", "Work with the backups of a cluster."),
    "pools": ("declared:pools", "Say what each pool's new nodes may run now."),
    "reconcile": ("declared:reconcile", "Bring the cluster to what a file declares."),
    "unlock": ("inspect:unlock", "Remove the lock of a run that is dead."),
    "completion": ("completion:completion", "Print a script that completes commands in a shell."),
    "lab": ("lab:app", "Boot, use and remove a throwaway real cluster."),
    "rehearse": ("rehearse:rehearse", "Try an upgrade on a throwaway twin of the cluster."),
    "demo": ("demo:demo", "Upgrade a hand-edited lab cluster under load."),
}
_OWN_SWITCHES = (
    "--unified",
    "-u",
    "--adopt",
    "--preview",
    "--watch",
    "--schema",
    "--terraform",
    "--afresh",
    "--kubeadm-backups",
    "--keep-twin",
    "--restore",
)


def tree(tokens: Sequence[str] = ()) -> App:
    """The command that `tokens` begin with takes its help from its docstring, not from the list."""
    app = App(
        name="kubehop",
        help="Upgrade and reconfigure existing kubeadm clusters over SSH, keeping every hand edit.",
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
    """Run the command that `tokens` name, unless it would pass over one of its options."""
    app = tree(tokens)
    function, bound, _ = app.parse_args(tokens)
    bound.apply_defaults()
    if options := bound.arguments.get("options"):
        from kubehop.cli.options.unused import refuse_unused, unused_by

        command = " ".join(app.parse_commands(tokens)[0])
        if bound.arguments.get("adopt"):
            command += " --adopt"
        refuse_unused(f"`kubehop {command}`", unused_by(command, options))
        bound.arguments["options"] = replace(options, command=command)
    return int(function(*bound.args, **bound.kwargs) or 0)


def commands(at: App, *words: str) -> Iterator[list[str]]:
    """The words of each command that runs, in the order of the tree."""
    below = [name for name in at if not name.startswith("-")]
    if not below:
        yield list(words)
    for name in below:
        yield from commands(at[name], *words, name)


def command_first(tokens: Sequence[str]) -> list[str]:
    """Options may stand before or between the command's words. cyclopts wants them after."""
    if len(tokens) < 2:
        return list(tokens)
    from kubehop.cli.options.shared import SWITCHES

    command: list[str] = []
    options: list[str] = []
    rest, at = list(tokens), tree()
    while rest and command != ["lab", "run"]:
        if rest[0].startswith("-") and rest[0] != "--":
            attached = "=" in rest[0] or (rest[0][1:2] != "-" and len(rest[0]) > 2)
            width = 1 if attached or rest[0] in SWITCHES + _OWN_SWITCHES else 2
            options, rest = options + rest[:width], rest[width:]
        elif rest[0] in at:
            at = at[rest[0]]
            command.append(rest.pop(0))
        else:
            break
    return [*command, *options, *rest]


def _version() -> str:
    from importlib.metadata import version

    return version("kubehop")
