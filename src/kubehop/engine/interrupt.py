"""A request from outside to pause: Ctrl-C, SIGTERM, a hang-up or a closed pipe."""

from collections.abc import Callable


class Interrupt:
    """Ends a run from outside, once its step in hand is done."""

    def __init__(self) -> None:
        self._reason = ""
        self._stop: Callable[[str], None] | None = None

    @property
    def asked(self) -> bool:
        return bool(self._reason)

    def attach(self, stop: Callable[[str], None]) -> None:
        """Pass requests on to a run that has begun, also one that came before it."""
        self._stop = stop
        if self._reason:
            stop(self._reason)

    def __call__(self, reason: str = "Interrupted.") -> bool:
        """Ask for a pause. Returns False if no run has begun, so there is nothing to finish."""
        self._reason = reason
        if self._stop:
            self._stop(reason)
        return self._stop is not None
