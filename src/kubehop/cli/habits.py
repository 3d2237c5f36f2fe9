"""Pointers to the kubehop way, for those who type what kubectl or kubeadm would take."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from cyclopts import App

from kubehop.cli.app import tree
from kubehop.cli.options.usage import usages_of

_WAIVE = "Pass --waive NAME for each check that may be ignored. The plan gives the names."
_BUDGETS = "kubehop always evicts pods, so PodDisruptionBudgets hold."
_SETTINGS = "Change it with `kubehop config set`. `kubehop config get` shows the settings."
_DRAINS = "`kubehop upgrade apply` drains and uncordons each node itself. Otherwise use kubectl."
_IMAGES = "`kubehop fetch` lists the images, and `kubehop upgrade apply` pulls them."

_OPTIONS = {
    "--ignore-preflight-errors": f"{_WAIVE} kubeadm's own names work too.",
    "--delete-emptydir-data": "Pass --waive EmptyDirData to let a drain delete that data.",
    "--delete-local-data": "Pass --waive EmptyDirData to let a drain delete that data.",
    "--ignore-daemonsets": "A drain always leaves the pods of DaemonSets. Leave the option out.",
    "--grace-period": (
        "Each pod gets its own terminationGracePeriodSeconds. --drain-timeout limits a whole drain."
    ),
    "--disable-eviction": f"{_BUDGETS} To go on with no drain, pass --skip-phases node/drain.",
    "--timeout": "Use --drain-timeout, --gate-timeout or --hook-timeout. --until limits a run.",
    "--certificate-renewal": (
        "An upgrade renews the certificates. To keep them, pass --skip-phases control-plane/certs."
    ),
    "--etcd-upgrade": "To leave etcd as it is, pass --skip-phases control-plane/etcd.",
    "--kubernetes-version": "Give the version as an argument: `kubehop upgrade plan 1.32.3`.",
    "--feature-gates": _SETTINGS,
    "--image-repository": _SETTINGS,
    "--print-config": "`kubehop config get` prints the stored settings.",
    "--namespace": "kubehop works on the whole cluster. Leave the option out.",
    "--all-namespaces": "kubehop works on the whole cluster. Leave the option out.",
}
_COMMANDS = {
    "upgrade node": (
        "`kubehop upgrade apply VERSION` upgrades every node over SSH. Choose workers with "
        "--selector, such as --selector kubernetes.io/hostname=NAME."
    ),
    "certs check-expiration": "Use `kubehop certs status`. It covers every node.",
    "config view": "Use `kubehop config get`.",
    "config print": "Use `kubehop config get`.",
    "config images": _IMAGES,
    "snapshot save": "Use `kubehop backup create`. It includes an etcd snapshot.",
    "snapshot restore": "Use `kubehop backup restore FOLDER`.",
    "get nodes": "Use `kubehop status`.",
    "version": "`kubehop --version` gives kubehop's version, and `kubehop status` the cluster's.",
    "plan": "Use `kubehop upgrade plan VERSION`.",
    "apply": "Use `kubehop upgrade apply VERSION`, or `kubehop config apply -f FILE`.",
    **dict.fromkeys(("drain", "cordon", "uncordon"), _DRAINS),
    **dict.fromkeys(("join", "token"), "To add a node, use `kubehop nodes join HOST --like NODE`."),
    "reset": "To take a node out of the cluster, use `kubehop nodes remove NAME`.",
    "init": "kubehop works on clusters that exist. Use kubeadm for this.",
}


def pointer_for(tokens: Sequence[str]) -> str | None:
    """Explain a command line that did not parse, if it holds a habit. The command comes first."""
    for words, advice in _COMMANDS.items():
        if list(tokens[: len(words.split())]) == words.split():
            return f"There is no command `kubehop {words}`. {advice}"
    path, apps, rest = tree().parse_commands(list(tokens))
    if not apps[-1].default_command:
        return None
    arguments = apps[-1].assemble_argument_collection()
    own_options = {name for argument in arguments for name in argument.names}
    command = " ".join(path)
    if command == "certs renew" and rest and not rest[0].startswith("-"):
        return "`kubehop certs renew` takes no name. It renews all certificates."
    for token in takewhile(lambda token: token != "--", rest):
        option = token.partition("=")[0]
        if option in own_options:
            continue
        if option == "--dry-run":
            return f"There is no option {option}. {_dry_run(command, apps[-1], own_options)}"
        if option == "--force":
            return f"There is no option {option}. {_force(apps[-1])}"
        if option in _OPTIONS and not command.startswith("lab "):
            return f"There is no option {option}. {_OPTIONS[option]}"
    return None


def _force(app: App) -> str:
    """Name those of the things that `--force` may have meant that this command has."""
    used = {option for usage in usages_of(app.default_command) for option in usage.options}
    advice = {
        "waive": _WAIVE,
        "drain_timeout": "To drain pods that have no controller, pass --waive BarePod.",
        "yes": "To go ahead without a question, pass --yes.",
    }
    return " ".join(text for option, text in advice.items() if option in used) or "Leave it out."


def _dry_run(command: str, app: App, own_options: Collection[str]) -> str:
    """Say how to see what this command would do."""
    if command == "upgrade apply":
        return "`kubehop upgrade plan VERSION` shows what would happen, and changes nothing."
    if command == "config apply":
        return "`kubehop config diff -f FILE` shows what would change, and changes nothing."
    if command == "drift":
        return "`kubehop drift` changes nothing. With --adopt, pass --preview."
    if "--preview" in own_options:
        return "Pass --preview to see what would happen, and change nothing."
    usages = usages_of(app.default_command)
    if usages and not any(usage.acts for usage in usages):
        return f"`kubehop {command}` does not change the cluster. Leave the option out."
    if any("yes" in usage.options for usage in usages):
        return "Without --yes, kubehop shows what it would change and asks first."
    return f"`kubehop {command}` has no preview. See --help for what it does."
