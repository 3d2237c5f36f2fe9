"""A request from outside to pause: Ctrl-C, SIGTERM, a hang-up or a closed pipe."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubehop.steps.context import Run


class Interrupt:
    """Ends a run from outside, once its step in hand is done."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.asked = False

    def __call__(self, reason: str = "Interrupted.") -> bool:
        """False if no run has begun, so that there is nothing to finish."""
        self.asked = True
        if self.run:
            self.run.stop_reason = reason
        return self.run is not None
