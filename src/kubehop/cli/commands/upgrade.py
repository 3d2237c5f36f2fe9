"""`kubehop upgrade` and `kubehop snapshot`."""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation, words
from kubehop.cli.options.idle_hooks import require_hooks_in_upgrade
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import (
    API,
    APPROVED,
    EDITS,
    LOGGED,
    PACE,
    RENDERS,
    ROLLS,
    VERSION_CHANGE,
    uses,
)
from kubehop.cli.pages import Pages
from kubehop.cli.saved_plan import request_within
from kubehop.engine.converge import converge, preview, unasked
from kubehop.engine.goal import Planned
from kubehop.errors import InputError
from kubehop.files import saved as files
from kubehop.goals.skips.goal import StoreSkips, adding_and_removing
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.goals.upgrade.planning import observe_and_plan, plan_offline
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access
from kubehop.report.diff import plan_diff, unified_lines
from kubehop.report.plan import finding_lines, outcome_lines, plan_lines, verdict_lines
from kubehop.report.summary import summary_lines
from kubehop.report.terminal import Line, show

Names = Annotated[tuple[str, ...], Parameter(negative=())]


@uses(RENDERS, VERSION_CHANGE, EDITS, {"waive"}, PACE)
def plan(
    version: str,
    /,
    *,
    out: Path | None = None,
    html: Path | None = None,
    markdown: Path | None = None,
    snapshot: Path | None = None,
    options: Options = DEFAULTS,
) -> int:
    """Show the route, the checks and the diff. Exits 3 if something blocks.

    Example: `kubehop upgrade plan 1.32`

    Example: `kubehop upgrade plan 1.32.3 --out plan.json`

    Example: `kubehop upgrade plan 1.34 --workers minimal --html plan.html`

    Parameters
    ----------
    version
        The target, such as 1.32.3. 1.32 means its newest patch.
    out
        Save the plan, for `upgrade apply --plan`.
    html
        Write the plan as one self-contained page.
    markdown
        Write the same for a pull request or a ticket.
    snapshot
        Work offline, from what `kubehop snapshot` saved.
    """
    run, pages = Invocation(options), Pages.at(html, markdown, out)
    pages.limits = limits = run.limits
    observed, proposed = planned(run, version, snapshot)
    run.report(
        proposed,
        [
            *plan_lines(proposed, limits),
            *summary_lines(proposed, limits),
            *verdict_lines(proposed),
        ],
    )
    pages.publish(observed, proposed)
    return 3 if proposed.blockers else 0


@uses(RENDERS, VERSION_CHANGE, EDITS, {"waive"})
def diff(
    version: str,
    /,
    *,
    unified: Annotated[bool, Parameter(negative=(), alias="-u")] = False,
    snapshot: Path | None = None,
    options: Options = DEFAULTS,
) -> int:
    """Show what an upgrade changes, and why. Exits 1 if it changes anything.

    Example: `kubehop upgrade diff 1.32.3`

    Example: `kubehop upgrade diff 1.32.3 --unified`

    Parameters
    ----------
    version
        The target, such as 1.32.3. 1.32 means its newest patch.
    unified
        As a unified diff of the documents in canonical form.
    snapshot
        Work offline, from what `kubehop snapshot` saved.
    """
    run = Invocation(options)
    _, proposed = planned(run, version, snapshot)
    hops = [hop for hop in proposed.hops if hop.diffs]
    lines = plan_diff(proposed)[1:]
    if unified:
        lines = unified_lines("".join(each.unified for hop in hops for each in hop.diffs))
    result = {
        "hops": [{"version": h.version, "diffs": h.diffs} for h in hops],
        "edits": proposed.edits,
    }
    run.report(result | {"findings": proposed.findings}, lines)
    show(finding_lines(proposed.blockers), error=True)
    return 1 if hops else 0


@uses(RENDERS, VERSION_CHANGE, EDITS, APPROVED, ROLLS, {"only_canaries"}, acts=True)
def apply(
    version: str | None = None,
    /,
    *,
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Upgrade. If it stops for any reason, the same command finishes the job.

    Example: `kubehop upgrade apply 1.32.3`

    Example: `kubehop upgrade apply 1.32.3 --max-unavailable 10% --until 04:00`

    Example: `kubehop upgrade apply --plan plan.json --yes`

    Parameters
    ----------
    version
        The target, such as 1.32.3. 1.32 means its newest patch. With --plan, a version,
        --workers or --selector chooses a part of that plan.
    """
    if not version and not review.plan:
        raise InputError("Give a version, such as 1.32.3, or --plan FILE.")
    run = Invocation(options)
    converging = Converging(run, review)
    saved = converging.saved
    request = request_within(run, saved, version) if saved else run.request(str(version))

    def describe(planned: Planned) -> list[Line]:
        require_hooks_in_upgrade(run.flags, planned.plan)
        return plan_lines(planned.plan, converging.limits)

    goal = Upgrade(request, run.patches)
    return converging.reach(goal, describe, lambda planned: outcome_lines(planned.plan))


@uses(API, LOGGED, acts=True)
def skips(*, add: Names = (), remove: Names = (), options: Options = DEFAULTS) -> None:
    """List or change the skips that the cluster stores for every run.

    Example: `kubehop upgrade skips`

    Example: `kubehop upgrade skips --add addon/coredns`

    Parameters
    ----------
    add
        Phases to skip from now on.
    remove
        Phases to run again.
    """
    run = Invocation(options)
    goal, limits = StoreSkips(adding_and_removing(words(add), words(remove))), run.limits

    async def work(access: Access) -> tuple[str, ...]:
        planned = await preview(access, goal, limits)
        if planned.has_work:  # Listing them needs no turn.
            planned = (await converge(access, goal, unasked, limits, run.interrupt)).approved
        return planned.skips

    stored = run.on_cluster(work)
    run.report({"skips": stored}, stored or ["No skip is stored."])


@uses(RENDERS - {"show_secrets"}, VERSION_CHANGE, EDITS, {"waive"})
def snapshot(version: str, /, *, out: Path, options: Options = DEFAULTS) -> None:
    """Save all that a plan needs, without secrets, for `--snapshot`.

    Example: `kubehop snapshot 1.32.3 --out cluster.json`

    Parameters
    ----------
    version
        The target that will be planned for.
    out
        The file to write.
    """
    run = Invocation(options)
    request = run.request(version)
    observed, _ = run.on_cluster(lambda access: observe_and_plan(access, request, run.patches))
    files.save(out, observed)
    run.report({"snapshot": str(out)}, [f"Saved {out}."])


def planned(run: Invocation, version: str, snapshot: Path | None) -> tuple[Snapshot, Plan]:
    request = run.request(version)
    if not snapshot:
        return run.on_cluster(lambda access: observe_and_plan(access, request, run.patches))
    observed = files.load_snapshot(snapshot)
    if run.patches and not files.same_patches(run.patches, observed.patches):
        raise InputError(f"{snapshot} was taken with other patches. Take it again with these.")
    return observed, asyncio.run(plan_offline(observed, request))
