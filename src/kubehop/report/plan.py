"""A plan, as the operator reads it before saying yes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import assert_never

from kubehop.model.cluster.packages import Packages
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Addon, Hop, Plan
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import (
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
_TWICE = "A kubelet of a new minor may restart static pods, so they are stopped in order again."


def plan_lines(plan: Plan, limits: Limits | None = None) -> list[Line]:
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
    """The last word, since a plan is longer than a screen."""
    if checks := dict.fromkeys(each.check for each in plan.blockers):
        return ["", *paragraph(f"Blocked by {', '.join(checks)}.", 0, "bold red")]
    said = (
        "Nothing blocks. The checks covered health, removed APIs, flags and gates, and drains, "
        "but for what a warning names."
    )
    return ["", *paragraph(said, 0)] if plan.hops else []


def outcome_lines(done: Plan, backup_dir: Path) -> list[Line]:
    target, steps = done.request.target, [step for hop in done.hops for step in hop.steps]
    if done.is_empty:
        return []
    if not done.hops:
        return ["Everything is staged, and its checksums match. Nothing was restarted."]
    if done.skipped:
        said = ["All that was selected is done."]
    elif done.route.held:
        said = [f"The control plane runs {target}. Held back: {names(done.route.held)}."]
        said.append("`kubehop status` says how far it can go without them.")
    else:
        said = [f"The cluster runs {target}. `kubehop backup prune` removes what it has outgrown."]
    if confirmed := [step.version for step in steps if isinstance(step, Confirm)]:
        said.append(f"A new node must join with kubeadm {max(confirmed).series}.")
    if any(isinstance(step, Backup) for step in steps):
        said.append(f"Backups are in {backup_dir}.")
    return [line for sentence in said for line in paragraph(sentence, indent=0)]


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
    rolls = [step for step in route.steps if step.kind == "workers"]
    if len(rolls) < 2 or rolls[-1] is not route.steps[-1]:
        return []
    *_, before, last = rolls
    fewer = route.drains - len(last.nodes)
    said = f"With --workers minimal there are {fewer:,}, and workers stay behind."
    hops = (step.to for step in route.steps if step.kind == "control-plane")
    early = next((hop for hop in hops if reach(hop) >= last.to.series), None)
    if len(rolls) == 2 and early and early < before.to:
        said += f" To roll them at {early} and not at {before.to}, upgrade to {early} first."
    return paragraph(said)


def step_lines(hop: Hop) -> list[Line]:
    """Neighbours that do the same on different nodes share a line."""
    steps = [each for s in hop.steps for each in (s.rolls if isinstance(s, Workers) else [s])]
    lines: list[Line] = []
    for doing, group in groupby(steps, _doing):
        nodes = [step.node for step in group if isinstance(step, Swap | Roll)]
        first, *rest = paragraph(one_line(f"{names(nodes)}: {doing}" if nodes else doing), 6)
        lines += [styled(f"    - {str(first).lstrip()}"), *rest]
    swapped = {step.node for step in steps if isinstance(step, Swap)}
    if any(isinstance(s, Roll) and s.node in swapped and s.swap and s.swap.restart for s in steps):
        lines += paragraph(_TWICE, 4, "dim")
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
    """Findings that say the same of several subjects are shown once."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        groups.setdefault((each.severity, each.check, each.message, each.fix), []).append(each)
    lines = heading("Findings") if findings else []
    for first, *rest in groups.values():
        subjects = names(sorted({each.subject for each in (first, *rest)}))
        mark = styled(f"  {first.severity} {first.check}", _SEVERITIES[first.severity])
        lines += [mark + styled(f": {subjects}"), *paragraph(first.message, 4)]
        if first.severity != "waived":
            waiver = first.waivable and first.severity == "blocker"
            lines += paragraph(
                first.fix + (f" Or pass --waive {first.check}." if waiver else ""), 4
            )
    return lines


def _skipped(plan: Plan) -> list[Line]:
    if plan.stages and not plan.hops:
        return ["", "All but staging is left for a later run."]
    lines = heading("Skipped") if plan.skipped else []
    for each in plan.skipped:
        lines += [f"  {each.phase}, by {each.asked_by}", *paragraph(each.leaves, 4, "dim")]
    return lines


def _installing(*sets: Packages | None) -> list[str]:
    lists = (
        (each.manager, " + ".join(f"{p.name} {p.version}" for p in each.installs))
        for each in sets
        if each
    )
    return [f"install {listed} from {manager}" for manager, listed in dict.fromkeys(lists)]


def _doing(step: Step) -> str:
    match step:
        case Backup():
            what = ["etcd"] * step.etcd + ["/etc/kubernetes"] * step.files
            return f"back up {' and '.join(what)} to this machine"
        case Swap():
            moved = [*step.restart, *(["the kubelet"] if step.kubelet else [])]
            parts = ["renew certificates"] * step.renew
            parts += [
                f"{'remove' if s.digest == 'absent' else 'send'} {s.path}" for s in step.sends
            ]
            parts += [f"reissue {', '.join(step.reissue)}"] if step.reissue else []
            parts += _installing(step.packages)
            parts.append(f"restart {', '.join(moved)}" if moved else "write files")
            return ", ".join(
                parts + [f"go back unless confirmed in {step.trial} s"] * bool(step.trial)
            )
        case Confirm():
            others = names([each.node for each in step.others])
            commands = f"`upgrade apply` on {step.first.node}"
            commands += f" and `upgrade node` on {others}" if others else ""
            parts = [f"let kubeadm confirm the manifests and finish, by {commands}"]
            parts += _installing(*(each.packages for each in (step.first, *step.others)))
            return ", ".join(parts)
        case Roll():
            parts = _installing(step.kubeadm.packages) if step.kubeadm else []
            parts += ["drain"] * step.drain + ([_doing(step.swap)] if step.swap else [])
            if step.kubeadm and not step.swap:
                parts.append("let kubeadm finish")
            return ", ".join(parts + ["uncordon"] * step.uncordon)
        case Replace():
            return f"wait for the external pool {step.pool.name} to replace {names(step.nodes)}"
        case Update():
            return f"{'update' if step.before else 'create'} {step.key}"
        case SwitchAddons():
            return "record in kubeadm-config which addons are not kubeadm's"
        case Workers():
            return "roll workers"
        case _:
            assert_never(step)
