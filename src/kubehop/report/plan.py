"""A plan, as the operator reads it before saying yes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import assert_never

from kubehop.model.cluster.packages import Packages
from kubehop.model.layout import THE_KUBELET
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Addon, Hop, Plan
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
)
from kubehop.report.diff import plan_diff
from kubehop.report.duration import duration_lines
from kubehop.report.terminal import Line, count, heading, names, one_line, paragraph, styled, table
from kubehop.skew.policy import reach

_SEVERITIES = {"blocker": "bold red", "warning": "yellow", "waived": "dim"}
_SECOND_RESTART = (
    "The static pods restart twice. A kubelet of a new minor version may restart them itself, so "
    "kubehop stops them in a safe order first."
)


def plan_lines(plan: Plan, limits: Limits | None = None) -> list[Line]:
    """Show an upgrade's route, steps, changes and findings. `summary_lines` follows it."""
    if plan.is_empty:
        held = f" Held back: {names(plan.route.held)}." if plan.route.held else ""
        lines: list[Line] = [f"Nothing to do for {plan.request.target}.{held}"]
        return [*lines, *_skipped(plan), *finding_lines(plan.findings)]
    lines = [styled(f"Upgrade to {plan.request.target}", "bold")]
    if plan.route.steps:
        lines += [*heading("Route"), *route_lines(plan.route)]
    lines += heading("Steps")
    if plan.stages:
        nodes = dict.fromkeys(stage.node for stage in plan.stages)
        what = "binaries, packages" if any(each.packages for each in plan.stages) else "binaries"
        lines += paragraph(f"Stage {what} and images on {names(nodes)}. Nothing restarts.")
    for hop in plan.hops:
        lines += [styled(f"  At {hop.version}", "cyan"), *step_lines(hop)]
    lines += duration_lines(plan, limits) if limits else []
    lines += [*plan_diff(plan), *heading("Addons"), *addon_lines(plan.addons)]
    return [*lines, *_skipped(plan), *finding_lines(plan.findings)]


def verdict_lines(plan: Plan) -> list[Line]:
    """Say whether anything blocks. It goes last, since a plan is longer than a screen."""
    if checks := dict.fromkeys(each.check for each in plan.blockers):
        return ["", *paragraph(f"Blocked by {', '.join(checks)}.", 0, "bold red")]
    verdict = (
        "Nothing blocks. kubehop checked health, removed APIs, flags, feature gates and drains. "
        "If something could not be checked, a warning says so."
    )
    return ["", *paragraph(verdict, 0)] if plan.hops else []


def outcome_lines(done: Plan) -> list[Line]:
    """Say how a finished upgrade has left the cluster."""
    target, steps = done.request.target, [step for hop in done.hops for step in hop.steps]
    if done.is_empty:
        return []
    if not done.hops:
        return ["Everything is staged, and its checksums match. Nothing was restarted."]
    if done.skipped:
        sentences = ["All that was selected is done."]
    elif done.route.held:
        sentences = [f"The control plane runs {target}. Held back: {names(done.route.held)}."]
        sentences.append("`kubehop status` shows the newest version that they allow.")
    else:
        sentences = [
            f"The cluster runs {target}. `kubehop backup prune` removes old binaries and backups."
        ]
    if confirmed := [step.version for step in steps if isinstance(step, Confirm)]:
        sentences.append(f"A new node must join with kubeadm {max(confirmed).series}.")
    return [line for sentence in sentences for line in paragraph(sentence, indent=0)]


def route_lines(route: Route) -> list[Line]:
    rows = [(f"{n}.", s.kind, s.to, names(s.nodes)) for n, s in enumerate(route.steps, 1)]
    lines = table(rows, indent=2)
    if route.drains_saved:
        saved = f"{route.drains_saved:,} fewer than one minor at a time"
        lines.append(f"  {count(route.drains, 'worker drain')}: {saved}.")
    if route.held:
        lines.append(f"  Held back: {names(route.held)}.")
    return [*lines, *_other_routes(route)]


def _other_routes(route: Route) -> list[Line]:
    """Suggest routes with fewer or earlier drains, if workers roll more than once."""
    rolls = [step for step in route.steps if step.kind == "workers"]
    if len(rolls) < 2 or rolls[-1] is not route.steps[-1]:
        return []
    *_, before, last = rolls
    fewer = route.drains - len(last.nodes)
    advice = f"--workers minimal needs {count(fewer, 'drain')}, and leaves workers behind."
    hops = (step.to for step in route.steps if step.kind == "control-plane")
    early = next((hop for hop in hops if reach(hop) >= last.to.series), None)
    if len(rolls) == 2 and early and early < before.to:
        advice += f" To roll them at {early} and not at {before.to}, upgrade to {early} first."
    return paragraph(advice)


def step_lines(hop: Hop) -> list[Line]:
    """List a stage's steps. Neighbours that do the same on different nodes share a line."""
    steps = [each for s in hop.steps for each in (s.rolls if isinstance(s, Workers) else [s])]
    lines: list[Line] = []
    for action, group in groupby(steps, _describe):
        nodes = [
            step.node for step in group if isinstance(step, Swap | Roll | Action) and step.node
        ]
        first, *rest = paragraph(one_line(f"{names(nodes)}: {action}" if nodes else action), 6)
        lines += [styled(f"    - {str(first).lstrip()}"), *rest]
    swapped = {step.node for step in steps if isinstance(step, Swap)}
    if any(isinstance(s, Roll) and s.node in swapped and s.swap and s.swap.restart for s in steps):
        lines += paragraph(_SECOND_RESTART, 4, "dim")
    return [*lines, *(line for note in hop.notes for line in paragraph(note, 4, "yellow"))]


def addon_lines(addons: Iterable[Addon]) -> list[Line]:
    rows = [
        (
            addon.name,
            addon.version or "-",
            addon.state,
            "" if addon.state == "managed" else addon.reason,
        )
        for addon in addons
    ]
    return table(rows, indent=2)


def finding_lines(findings: Sequence[Finding]) -> list[Line]:
    """List findings with their fixes. Those that say the same of several subjects are merged."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        groups.setdefault((each.severity, each.check, each.message, each.fix), []).append(each)
    lines = heading("Findings") if findings else []
    for first, *rest in groups.values():
        subjects = names(sorted({each.subject for each in (first, *rest)}))
        mark = styled(f"  {first.severity} {first.check}", _SEVERITIES[first.severity])
        lines += [mark + styled(f": {subjects}"), *paragraph(first.message, 4)]
        if first.severity != "waived":
            fix = first.fix
            if first.waivable and first.severity == "blocker":
                fix += f" Or pass --waive {first.check}."
            lines += paragraph(fix, 4)
    return lines


def _skipped(plan: Plan) -> list[Line]:
    if plan.stages and not plan.hops:
        return ["", "This run only stages. Everything else is left for a later run."]
    lines = heading("Skipped") if plan.skipped else []
    for each in plan.skipped:
        lines += [f"  {each.phase}, by {each.asked_by}", *paragraph(each.leaves, 4, "dim")]
    return lines


def _describe_installs(*sets: Packages | None) -> list[str]:
    installs = (
        (each.manager, " + ".join(f"{p.name} {p.version}" for p in each.installs))
        for each in sets
        if each
    )
    return [f"install {packages} from {manager}" for manager, packages in dict.fromkeys(installs)]


def _describe(step: Step) -> str:
    """Say what a step does, without naming its node."""
    match step:
        case Backup():
            return _describe_backup(step)
        case Swap():
            return _describe_swap(step)
        case Confirm():
            return _describe_confirm(step)
        case Roll():
            return _describe_roll(step)
        case Replace():
            return f"wait for the external pool {step.pool.name} to replace {names(step.nodes)}"
        case Update():
            return f"{'update' if step.before else 'create'} {step.key}"
        case SwitchAddons():
            return "record in kubeadm-config which addons are not kubeadm's"
        case Workers():
            return "roll workers"
        case Action():
            return step.description
        case _:
            assert_never(step)


def _describe_backup(backup: Backup) -> str:
    parts = ["etcd"] if backup.etcd else []
    if backup.files:
        parts.append("/etc/kubernetes")
    return f"back up {' and '.join(parts)} to this machine"


def _describe_swap(swap: Swap) -> str:
    parts = ["renew certificates"] if swap.renew else []
    for send in swap.sends:
        parts.append(f"{'remove' if send.digest == 'absent' else 'send'} {send.path}")
    if swap.reissue:
        parts.append(f"reissue {', '.join(swap.reissue)}")
    parts += _describe_installs(swap.packages)
    restarted = [*swap.restart, THE_KUBELET] if swap.kubelet else swap.restart
    parts.append(f"restart {', '.join(restarted)}" if restarted else "write files")
    if swap.trial:
        parts.append(f"go back unless confirmed in {swap.trial} s")
    return ", ".join(parts)


def _describe_confirm(confirm: Confirm) -> str:
    commands = f"`upgrade apply` on {confirm.first.node}"
    if confirm.others:
        commands += f" and `upgrade node` on {names([each.node for each in confirm.others])}"
    installs = _describe_installs(*(each.packages for each in (confirm.first, *confirm.others)))
    return ", ".join([f"let kubeadm confirm the manifests and finish, by {commands}", *installs])


def _describe_roll(roll: Roll) -> str:
    parts = _describe_installs(roll.kubeadm.packages) if roll.kubeadm else []
    if roll.drain:
        parts.append("drain")
    if roll.upkeep:
        parts.append(roll.upkeep.description)
    if roll.swap:
        parts.append(_describe_swap(roll.swap))
    elif roll.kubeadm:
        parts.append("let kubeadm finish")
    if roll.uncordon:
        parts.append("uncordon")
    return ", ".join(parts)
