"""`upgrade apply --plan`: all or part of a reviewed plan, and approval of what is new since."""

from pathlib import Path

from msgspec.structs import replace

from kubehop.cli.invocation import Invocation
from kubehop.diff.redact.format1 import FORMAT1_MARKER, format1_value
from kubehop.errors import InputError, RefusedError
from kubehop.files import saved as files
from kubehop.model.planning.plan import Intent, Plan
from kubehop.model.planning.request import Request
from kubehop.model.version import Version
from kubehop.plan.approval import amended, approval_code, beyond_saved, comings_and_goings
from kubehop.report.terminal import Line, heading, show

_FIXED = {
    "via": "--via",
    "skips": "--skip-phases",
    "drop_edits": "--drop-edit",
    "addons": "--addon",
    "drain_patches": "--drain-patches",
    "pools": "--cluster",
}


def request_within(run: Invocation, plan: Plan, version: str | None) -> Request:
    """Return the saved request, cut down to the version, workers and phases that are given."""
    given, unset = run.request(str(plan.request.target)), Request(plan.request.target)
    saved = _unmangled(plan.request, given) if plan.format == 1 else plan.request
    for field, option in _FIXED.items():
        if getattr(given, field) not in (getattr(unset, field), getattr(saved, field)):
            raise InputError(f"The plan was saved with another {option}. Make it again with this.")
    stages = all(phase.startswith("stage") for phase in given.only)
    if plan.skipped and given.only != saved.only and not stages:  # Naming a phase outranks a skip.
        raise InputError("The plan skips phases, so --only-phases can only name `stage` with it.")
    target = _stop(saved, Version.parse(version)) if version else saved.target
    rolls = {step.to for step in plan.route.steps if step.kind == "workers"}
    passes_by = saved.workers == "all" and target not in (*rolls, saved.target)
    return replace(
        saved,
        target=target,
        via=tuple(each for each in saved.via if each < target),
        workers=run.options.workers or ("minimal" if passes_by else saved.workers),
        selector=",".join(filter(None, dict.fromkeys((saved.selector, given.selector)))),
        only=given.only or saved.only,
        waivers=(*saved.waivers, *given.waivers),
    )


def news_lines(saved: Plan, fresh: Plan, *, asks: bool, code: str | None = None) -> list[Line]:
    """Show what goes beyond the saved plan, or refuse it.

    Nobody has seen it, so `--yes` does not approve it. The code from a refusal does.
    """
    moved, news = comings_and_goings(saved, fresh), beyond_saved(saved, fresh)
    if news and not asks and (code or "").lower() != (wanted := approval_code(saved, fresh)):
        advice = f"To approve just that, add --approve {wanted}. Or make the plan again."
        advice = f"--approve {code} stands for something else. {advice}" if code else advice
        raise RefusedError("\n".join(["This goes beyond the saved plan:", *moved, *news, advice]))
    lines = [*heading("Nodes since the saved plan"), *moved] if moved else []
    if news:
        return [*lines, *heading("Beyond the saved plan, and so to be approved"), *news]
    return lines if fresh.is_empty else [*lines, "", "All of this is within the saved plan."]


def keep_approval(path: Path, saved: Plan, fresh: Plan) -> tuple[Intent, ...]:
    """Store the approval in the saved plan, and return all that was approved so far.

    Later windows then need nobody at a terminal.
    """
    if (after := amended(saved, fresh)) != saved:
        try:
            files.save(path, after)
            show([f"Your approval is recorded in {path}."], error=True)
        except InputError as error:
            show([f"kubehop: warning: your approval holds for this run only. {error}"], error=True)
    return after.amendments


def _unmangled(saved: Request, given: Request) -> Request:
    """Format 1 redacted a selector such as `tokenizer=gpu`, which then matches no node."""

    def restored(selector: str, candidates: list[str], option: str) -> str:
        if not FORMAT1_MARKER.search(selector):
            return selector
        for candidate in candidates:
            if format1_value(candidate) == selector:
                return candidate
        raise InputError(
            f"An older kubehop saved this plan with the damaged selector {selector}. Pass the "
            f"{option} that the plan was made with, or make the plan again."
        )

    selectors = [pool.selector for pool in given.pools]
    pools = (replace(p, selector=restored(p.selector, selectors, "--cluster")) for p in saved.pools)
    selector = restored(saved.selector, [given.selector], "--selector")
    return replace(saved, selector=selector, pools=tuple(pools))


def _stop(saved: Request, version: Version) -> Version:
    stops = (*saved.via, saved.target)
    if matching := [each for each in stops if version in (each, each.series)]:
        return max(matching)
    raise InputError(
        f"The plan has no hop to {version}. Choose one of: {', '.join(map(str, stops))}."
    )
