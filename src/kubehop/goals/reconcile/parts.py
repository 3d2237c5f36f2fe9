"""The goals that a declared cluster needs, and the one plan that stands for all of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic

from msgspec.structs import replace

from kubehop.diff.redact import redact_difference
from kubehop.engine.goal import Goal, P, Planned
from kubehop.goals.settings.planning import PlannedSettings
from kubehop.goals.skips.goal import PlannedSkips
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.difference import Difference
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Intent, Plan
from kubehop.model.planning.steps import Replace
from kubehop.plan.builder import shown
from kubehop.plan.stages import plan_of


@dataclass(frozen=True)
class Part(Generic[P]):
    """One goal, with its plan."""

    goal: Goal[P]
    planned: P


@dataclass(frozen=True)
class Parts:
    """The parts in their order. Each is None or empty where nothing is to be done."""

    skips: Part[PlannedSkips] | None
    before: Part[PlannedSettings] | None
    """The settings that the running release takes. They may remove what the next one rejects."""
    upgrade: Part[Planned] | None
    after: Mapping[str, object]
    """The settings that must wait for the upgrade."""

    @property
    def is_empty(self) -> bool:
        return not (self.skips or self.before or self.upgrade or self.after)


def whole_plan(snapshot: Snapshot, parts: Parts, limits: Limits) -> Plan:
    """Join the plans of the parts. It is approved, saved and reported, and the parts are run."""
    skips, before, upgrade = (
        part.planned.plan if part else plan_of(snapshot)
        for part in (parts.skips, parts.before, parts.upgrade)
    )
    backup = (before.backup,) if before.backup else ()
    settings = [replace(hop, name="settings", steps=(*backup, *hop.steps)) for hop in before.hops]
    if hops := [*settings, *upgrade.hops]:
        # Only a first stage counts as exact, so the skips must not take its place.
        hops[0] = replace(hops[0], steps=(*skips.steps, *hops[0].steps))
    return replace(
        upgrade,
        stages=(*before.stages, *upgrade.stages),
        pace=replace(upgrade.pace, graces=before.pace.graces | upgrade.pace.graces),
        hops=tuple(hops) or skips.hops,
        edits=(*before.edits, *(edit for edit in upgrade.edits if edit not in before.edits)),
        findings=(*before.findings, *_findings_after_settings(parts, upgrade)),
        decisions=(
            *(Intent(what, "") for what in _decisions(parts, upgrade, limits)),
            *later_settings(parts.after),
        ),
    )


def later_settings(settings: Mapping[str, object]) -> Iterator[Intent]:
    """Yield what is approved of settings that are planned only after the upgrade."""
    for key, value in settings.items():
        yield Intent(f"after the upgrade: {_assignment(key, value)}", "")


def _findings_after_settings(parts: Parts, upgrade: Plan) -> Iterator[Finding]:
    """Only warn of what the settings may fix, since they come first. The upgrade checks again."""
    for finding in upgrade.findings:
        may_be_fixed = finding.is_from(checks.REJECTED_FLAG, checks.UNFINISHED_CHANGE)
        yield replace(finding, severity="warning") if parts.before and may_be_fixed else finding


def _decisions(parts: Parts, upgrade: Plan, limits: Limits) -> Iterator[str]:
    """Yield what needs approval, and is in no diff and no step."""
    if parts.skips:
        yield f"the stored skips become: {', '.join(parts.skips.planned.skips) or 'none'}"
    if not limits.backup and (parts.before or parts.after):
        yield "no backup is taken before the settings change"
    for skipped in upgrade.skipped:
        yield f"the upgrade skips {skipped.phase}"
    for step in upgrade.steps:
        if isinstance(step, Replace) and (command := limits.hooks.get(step.pool.name)):
            yield f"the pool {step.pool.name}: {_assignment('replace', command)}"


def _assignment(key: str, value: object) -> str:
    """Spell a value, or its marker if it may be a secret. Equal values have equal markers."""
    setting = redact_difference(Difference(tuple(key.split(".")), key, None, value))
    return f"{key} = {shown(setting.new)}"
