"""Converge on a declared cluster: up to four goals in a row, approved with one question."""

from collections.abc import Awaitable, Callable

from kubehop.engine.approval import PlanChangedError, require_unblocked
from kubehop.engine.converge import carry_out, converge, unasked
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.turn import await_turn, tidy_up
from kubehop.errors import InputError, PartialError, PausedError, RefusedError
from kubehop.goals.reconcile.preview import Declared, Preview, preview_of
from kubehop.goals.skips.goal import StoreSkips
from kubehop.model.planning import checks
from kubehop.model.planning.limits import Limits
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.steps.workers.rollout import require_labels


async def reconcile(
    access: Access,
    declared: Declared,
    limits: Limits,
    approve: Callable[[Preview], Awaitable[bool]],
    interrupt: Interrupt | None = None,
) -> Preview:
    """Bring the cluster to what is declared, and return what was approved.

    A cluster that is as declared sees no write.
    """
    await await_turn(access)
    preview = await preview_of(access, declared, limits, joins=True)
    _require_unblocked(access, preview, limits)
    if not await approve(preview):
        raise RefusedError("The changes were not approved.")
    if preview.is_empty:
        await tidy_up(access, limits)

    done: list[str] = []
    try:
        await _in_order(access, declared, preview, limits, interrupt, done.append)
    except PlanChangedError as error:
        raise PausedError(str(error)) from None
    except (InputError, RefusedError) as error:
        if not done:
            raise
        raise PartialError(f"{error}\nThese stages were done before: {', '.join(done)}.") from None
    return preview


def _require_unblocked(access: Access, preview: Preview, limits: Limits) -> None:
    if preview.before:
        require_unblocked(preview.before.planned.plan.findings)
    if upgrade := preview.upgrade:
        findings = list(upgrade.planned.plan.findings)
        if preview.before:  # The settings come first and may fix these. The upgrade checks again.
            fixable = (checks.REJECTED_FLAG, checks.UNFINISHED_CHANGE)
            findings = [each for each in findings if not each.is_from(*fixable)]
        require_unblocked(findings)
        require_labels(upgrade.planned.snapshot.nodes, limits, access.pools)


async def _in_order(
    access: Access,
    declared: Declared,
    preview: Preview,
    limits: Limits,
    interrupt: Interrupt | None,
    on_done: Callable[[str], None],
) -> None:
    waiting = None
    if (skips := preview.skips) is not None:
        await converge(access, StoreSkips(lambda _: skips), unasked, limits, interrupt)
        on_done("the stored skips")
    if before := preview.before:
        await carry_out(access, before.goal, before.planned, limits, interrupt)
        on_done("the settings")
    if upgrade := preview.upgrade:
        try:
            await carry_out(access, upgrade.goal, upgrade.planned, limits, interrupt)
        except PausedError as error:
            target = upgrade.planned.plan.request.target
            if not preview.after or not await _control_plane_runs(access, target):
                raise
            waiting = error  # For workers alone, which need not hold up the settings.
        on_done("the upgrade")
    if preview.after:
        await converge(access, declared.settings_goal(), unasked, limits, interrupt)
    if waiting:
        raise waiting


async def _control_plane_runs(access: Access, version: Version) -> bool:
    listed = await read_api(access.api)
    return {listed.stored_version, *(node.kubelet for node in listed.control_planes)} == {version}
