"""One round: plan for the spec, run what is approved, and say in the status how it stands."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from kubehop.engine.approval import BlockedError, PlanChangedError, require_unblocked
from kubehop.engine.checkpoint import read_checkpoint
from kubehop.engine.converge import carry_out, plan_at_rest
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import LockedError
from kubehop.errors import KubehopError, PartialError, PausedError, RefusedError, UnreachableError
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.goals.reconcile.goal import PlannedReconcile, Reconcile
from kubehop.goals.reconcile.sequence import carry_out_parts, plan_parts
from kubehop.goals.roll.goal import RollHosts
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.model.value import Document
from kubehop.model.window import closing, next_opening
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe, read_api
from kubehop.operator.fingerprint import read_fingerprint
from kubehop.operator.hosts import note_reboot, upkeep_due
from kubehop.operator.offer import Offer, offer_of, read_offer, store_offer, withdraw_offer
from kubehop.operator.plan_status import plan_status
from kubehop.operator.reporter import Reporter
from kubehop.operator.resource import Phase
from kubehop.operator.rotations import next_rotation
from kubehop.operator.spec import Spec, read_spec
from kubehop.plan.certificates import certificates_of

GoalFor = Callable[[Spec], Reconcile]
"""Joins a spec with the operator's own options."""

_APPROVE = "Read status.plan. To run it, set spec.approve to {}."
_RETRY = "Fix the cause, and change the spec to try again. Setting `paused` and back will do."


class Standing(NamedTuple):
    phase: Phase
    message: str
    until: datetime | None = None


_READY = Standing("Ready", "The cluster is as declared.")


class Round:
    def __init__(
        self, access: Access, reporter: Reporter, goal_for: GoalFor, interrupt: Interrupt
    ) -> None:
        self._access, self._reporter = access, reporter
        self._goal_for, self._interrupt = goal_for, interrupt
        self._is_running = False

    async def play(self, resource: Document) -> None:
        """Do what the resource asks for now. A failed change waits for another spec."""
        status = self._reporter.status
        if status.observed_generation != resource["metadata"]["generation"]:
            self._reporter.note(plan=None)
            await self._reporter.enter("Planning", "Reading the cluster.")
        elif status.phase == "Failed":
            return
        standing = await self._judged(self._attempt(resource))
        # Whoever asked for the pause starts the next round, which must find work left.
        if standing.phase == "Failed" or not self._interrupt.asked:
            await self._reporter.enter(*standing)

    async def _attempt(self, resource: Document) -> Standing:
        spec = read_spec(resource)
        if spec.paused:
            return Standing("Paused", "spec.paused is set.")
        goal = self._goal_for(spec)
        self._access = replace(self._access, pools=goal.request.pools)
        await self._note_fingerprint(spec)
        standing = await self._judged(self._rotate(spec, goal))
        if standing != _READY:
            return standing
        standing = await self._judged(self._converge(spec, goal))
        # Certificates must not run out because nobody approves something else.
        days = spec.renew_certificates_before_days
        if days and standing.phase in ("Ready", "AwaitingApproval", "Blocked"):
            renewal = await self._judged(self._renew(timedelta(days), goal))
            if renewal != _READY and (standing == _READY or renewal.phase == "Failed"):
                return renewal
        return standing

    async def _judged(self, attempt: Awaitable[Standing]) -> Standing:
        """Turn an error into a standing. Only a change that was tried can have failed."""
        self._is_running = False
        try:
            return await attempt
        except (PausedError, PlanChangedError, LockedError, UnreachableError) as error:
            return Standing("Waiting", str(error))
        except BlockedError as error:
            return Standing("Blocked", str(error))
        except KubehopError as error:
            if isinstance(error.__cause__, BlockedError):  # It came between two stages.
                return Standing("Blocked", str(error.__cause__))
            if isinstance(error.__cause__, LockedError):
                return Standing("Waiting", str(error.__cause__))
            if self._is_running or isinstance(error, PartialError):
                return Standing("Failed", f"{_RETRY}\n{error}")
            return Standing("Blocked", str(error))

    async def _converge(self, spec: Spec, goal: Reconcile) -> Standing:
        """Reach the version and the settings, and then roll the hosts that this has left out."""
        upkeep = await upkeep_due(self._access, spec.hosts)
        goal = replace(goal, request=msgspec.structs.replace(goal.request, upkeep=upkeep))
        standing = await self._reconcile(spec, goal)
        if standing == _READY and upkeep:
            standing = await self._roll_hosts(spec, goal, upkeep)
        if standing == _READY:
            await withdraw_offer(self._access.api)
            self._reporter.note(plan=None)
        return standing

    async def _reconcile(self, spec: Spec, goal: Reconcile) -> Standing:
        access = self._access
        planned = await plan_parts(access, goal)
        if planned.has_work or planned.plan.blockers:
            digest = await self._publish(spec, goal, planned)
            require_unblocked(planned.plan.findings)
            if spec.approval == "manual" and spec.approve != digest:
                return Standing("AwaitingApproval", _APPROVE.format(digest))
            if closed := _outside_windows(goal.limits):
                return closed
            await self._begin(f"Running the plan {digest}.")
        await carry_out_parts(access, goal, planned, self._interrupt)
        self._is_running = False
        if planned.has_work:
            await withdraw_offer(access.api)
        await self._note_fingerprint(spec)
        return _READY

    async def _roll_hosts(self, spec: Spec, declared: Reconcile, upkeep: Upkeep) -> Standing:
        limits = declared.limits
        goal = RollHosts(upkeep, waivers=declared.request.waivers, backup=limits.backup)
        planned = await plan_at_rest(self._access, goal, limits)
        if planned.has_work or planned.plan.blockers:
            start = f"{goal.purpose} {spec.hosts}"
            if waiting := await self._await_approval(spec, planned.plan, limits, start):
                return waiting
        await carry_out(self._access, goal, planned, limits, self._interrupt)
        self._is_running = False
        if upkeep.reboot != "never":
            await note_reboot(self._access.api, spec.hosts.reboot)
        return _READY

    async def _rotate(self, spec: Spec, declared: Reconcile) -> Standing:
        """Carry out the rotations that are due. All else waits for them."""
        access, limits, waivers = self._access, declared.limits, declared.request.waivers
        while goal := next_rotation(await read_api(access.api), spec, waivers):
            planned = await plan_at_rest(access, goal, limits)
            if not planned.has_work:
                break
            # An approval ends at a pause, since only a person knows when clients have followed.
            start = f"{goal.purpose} {goal.request} {goal.abort} {len(planned.pauses)}"
            if planned.rotation and planned.pauses:  # The same text may ask again after an abort.
                start += f" {planned.rotation.began}"
            asked = "".join(planned.pauses[-1:])
            if waiting := await self._await_approval(spec, planned.plan, limits, start, asked):
                return waiting
            await carry_out(access, goal, planned, limits, self._interrupt)
            self._is_running = False
            await self._note_fingerprint(spec)
        return _READY

    async def _await_approval(
        self, spec: Spec, plan: Plan, limits: Limits, start: str, asked: str = ""
    ) -> Standing | None:
        """Offer one goal's plan, and begin if it may run. `asked` is a task for a person."""
        offer, stored = offer_of(plan, start), await read_offer(self._access.api)
        if stored and stored.digest == spec.approve and stored.includes(plan, start):
            offer = stored
        await self._show(offer, stored, plan, limits)
        require_unblocked(plan.findings)
        if (spec.approval == "manual" or asked) and spec.approve != offer.digest:
            return Standing("AwaitingApproval", f"{asked} {_APPROVE.format(offer.digest)}".strip())
        if closed := _outside_windows(limits):
            return closed
        await self._begin(f"Running the plan {offer.digest}.")
        return None

    async def _publish(self, spec: Spec, goal: Reconcile, planned: PlannedReconcile) -> str:
        """Show the plan, and return its digest. What is left of an approved one keeps that."""
        stored = await read_offer(self._access.api)
        offer = offer_of(planned.plan, self._reporter.status.fingerprint or "")
        if stored and stored.digest == spec.approve and stored.covers(goal, planned):
            offer = stored
        await self._show(offer, stored, planned.plan, goal.limits)
        return offer.digest

    async def _show(self, offer: Offer, stored: Offer | None, plan: Plan, limits: Limits) -> None:
        if offer != stored and not plan.blockers:
            await store_offer(self._access.api, offer)
        self._reporter.note(plan=plan_status(plan, offer.digest, limits))

    async def _renew(self, ahead: timedelta, declared: Reconcile) -> Standing:
        access, limits = self._access, declared.limits
        goal = RenewCertificates(declared.request.waivers)
        if not await self._expire_within(ahead) and not await read_checkpoint(access.api, goal):
            return _READY
        if closed := _outside_windows(limits):
            return closed
        planned = await plan_at_rest(access, goal, limits)
        require_unblocked(planned.plan.findings)
        await self._begin("Renewing certificates.")
        await carry_out(access, goal, planned, limits, self._interrupt)
        if await self._expire_within(ahead):
            raise RefusedError(
                "New certificates do not last as long as spec.renewCertificatesBeforeDays. "
                "Lower it, or raise certificateValidityPeriod."
            )
        return _READY

    async def _expire_within(self, ahead: timedelta) -> bool:
        nodes = (await observe(self._access, no_workers)).control_planes
        if unread := [node.unreadable for node in nodes if node.unreadable]:
            raise UnreachableError("\n".join(unread))
        own = (each for node in nodes for each in certificates_of(node))
        if not (first := min((c.expires for c in own if c.renewal == "kubehop"), default=None)):
            raise RefusedError(
                "The nodes have no CA key, so kubehop cannot renew their certificates. "
                "Remove spec.renewCertificatesBeforeDays."
            )
        self._reporter.note(certificates_expire=first)
        return datetime.now(UTC) + ahead >= first

    async def _begin(self, message: str) -> None:
        await self._reporter.enter("Running", message)
        self._is_running = True

    async def _note_fingerprint(self, spec: Spec) -> None:
        fingerprint, version = await read_fingerprint(self._access, spec)
        self._reporter.note(fingerprint=fingerprint, version=version)


def _outside_windows(limits: Limits) -> Standing | None:
    now = datetime.now(UTC)
    if not limits.windows or closing(limits.windows, now) > now:
        return None
    opens = next_opening(limits.windows, now)
    message = f"The next maintenance window opens on {opens:%a %Y-%m-%d at %H:%M %Z}."
    return Standing("Waiting", message, opens.astimezone(UTC))
