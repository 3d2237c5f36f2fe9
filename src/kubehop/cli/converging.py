"""How every command that changes a cluster meets the engine: the question, and the plan's files."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter
from msgspec.structs import replace

from kubehop.cli.invocation import Invocation
from kubehop.cli.pages import Pages
from kubehop.cli.saved_plan import keep_approval, news_lines
from kubehop.engine.converge import Approve, Outcome, converge, preview
from kubehop.engine.goal import Goal, P, Planned
from kubehop.errors import InputError, RefusedError
from kubehop.files import saved as files
from kubehop.observe.access import Access
from kubehop.report.run.closing import closing_lines
from kubehop.report.summary import summary_lines
from kubehop.report.terminal import Line

SAVED_PLANS = Parameter(group=Group("Saved plans and reports"), negative=(), show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Review:
    preview: Annotated[bool, SAVED_PLANS] = False
    """Show the plan and change nothing. Exits 3 if something blocks."""
    out: Annotated[Path | None, SAVED_PLANS] = None
    """Save the plan, for --plan."""
    plan: Annotated[Path | None, SAVED_PLANS] = None
    """Stay within this saved plan."""
    approve: Annotated[str | None, SAVED_PLANS] = None
    """Approve what goes beyond the saved plan, by the code that its refusal gave."""
    html: Annotated[Path | None, SAVED_PLANS] = None
    """Write the plan and the timeline, however the run ends, as one self-contained page."""
    markdown: Annotated[Path | None, SAVED_PLANS] = None
    """Write the same for a pull request or a ticket."""


NO_REVIEW = Review()


class Converging:
    """One command's way through the engine. Bad paths and saved plans are refused up front."""

    def __init__(self, run: Invocation, review: Review) -> None:
        _require_consistent(review)
        self._run, self._review = run, review
        self._pages = Pages.at(review.html, review.markdown, review.out)
        self._pages.limits = self.limits = run.limits
        self.saved = files.load_plan(review.plan) if review.plan else None

    def reach(
        self,
        goal: Goal[P],
        describe: Callable[[P], Iterable[Line]],
        conclude: Callable[[P], Iterable[Line]] = lambda _: (),
        as_json: Callable[[P], object] = lambda planned: planned.plan,
        driver: Callable[[Access, Approve[P]], Awaitable[Outcome[P]]] | None = None,
    ) -> int:
        """Show the plan, ask, run it and print the result. Returns the exit code.

        `describe` shows the plan, and `conclude` says what its success means. A `driver` takes the
        place of `converge`, for a goal that is made of other goals.
        """
        run, pages = self._run, self._pages
        if self._review.preview:
            blockers = self.preview(goal, describe, as_json).plan.blockers
            return RefusedError.exit_code if blockers else 0
        self._require_saved_for(goal)

        async def approve(planned: P) -> bool:
            return self._approves(planned, describe(planned))

        async def work(access: Access) -> Outcome[P]:
            if driver:
                return await driver(access, approve)
            return await converge(access, goal, approve, self.limits, run.interrupt, run.keeps)

        with pages.recording(run.progress):
            outcome = run.on_cluster(work)
            pages.closing = [*closing_lines(outcome.ledger), *conclude(outcome.approved)]
        run.report(as_json(outcome.approved), pages.closing)
        return 0

    def preview(
        self, goal: Goal[P], describe: Callable[[P], Iterable[Line]], as_json: Callable[[P], object]
    ) -> P:
        """Show the plan and write its files. Nothing in the cluster changes."""
        self._require_saved_for(goal)
        planned = self._run.on_cluster(lambda access: preview(access, goal, self.limits))
        plan, saved = planned.plan, self.saved
        news = news_lines(saved, plan, asks=True) if saved else []
        summary = summary_lines(plan, self.limits)
        self._run.report(as_json(planned), [*describe(planned), *news, *summary])
        self._pages.publish(planned.snapshot, plan)
        return planned

    def _require_saved_for(self, goal: Goal[P]) -> None:
        if self.saved and self.saved.goal != goal.name:
            raise InputError(
                f"{self._review.plan} is a plan for `{self.saved.goal.replace('-', ' ')}`. "
                "Pass it to the command that saved it."
            )

    def _approves(self, planned: Planned, lines: Iterable[Line]) -> bool:
        run, review, saved, plan = self._run, self._review, self.saved, planned.plan
        self._pages.show(planned.snapshot, plan)
        news = news_lines(saved, plan, asks=run.can_ask, code=review.approve) if saved else []
        summary = summary_lines(plan, self.limits)
        if not run.approves([*lines, *news, *summary], ask=planned.has_work):
            return False
        if review.plan and saved:
            plan = replace(plan, amendments=keep_approval(review.plan, saved, plan))
            self._pages.show(planned.snapshot, plan)
        self._pages.save_plan()
        return True


def _require_consistent(review: Review) -> None:
    if review.approve and not review.plan:
        raise InputError("--approve is for what goes beyond a saved plan. Add --plan FILE.")
    if review.approve and review.preview:
        raise InputError("--preview approves nothing. Leave out --approve.")
    outputs = {"--out": review.out, "--html": review.html, "--markdown": review.markdown}
    for option, path in outputs.items():
        if path and review.plan and path.resolve() == review.plan.resolve():
            raise InputError(f"{option} would replace the reviewed plan. Give it another file.")
