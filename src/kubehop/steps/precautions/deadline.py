"""Start nothing that should not finish by `--until`, or within the open window."""

import math
from datetime import datetime, timedelta

from kubehop.errors import PausedError
from kubehop.model.planning.steps import Action, Roll, Step, Swap
from kubehop.model.window import closing, next_opening
from kubehop.plan.estimate import seconds_for
from kubehop.steps.context import Run


def require_time(run: Run, step: Step, measured: float = 0) -> None:
    """Pause if the step would not finish in time.

    `measured` is what such a step has taken in this run. It replaces the estimate.
    """
    run.pause_if_asked()
    until, windows, now = run.limits.until, run.limits.windows, datetime.now().astimezone()
    needed, late = 0.0, ""
    if isinstance(step, Roll | Swap | Action):
        needed = measured or seconds_for(step, run.limits, run.pace)
        late = f"{step.node} needs about {math.ceil(needed / 60)} min, and would not finish"
    end = now + timedelta(seconds=needed)
    if until and needed and end > until:
        raise PausedError(f"{late} by the time given with --until.")
    if windows and end >= (closes := closing(windows, now)):
        cause = f"{late} within the window" if closes > now else "No maintenance window is open"
        opens = next_opening(windows, now)
        raise PausedError(f"{cause}. The next one opens on {opens:%a %Y-%m-%d at %H:%M %Z}.")
