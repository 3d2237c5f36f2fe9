"""Progress on standard error: a live line for each node on a terminal, plain lines in a pipe."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from kubehop.model.events import Event
from kubehop.report.run.timeline import Timed
from kubehop.report.terminal import one_line, passage, rough_time, styled

_LIVE_ROWS = 20


class Progress:
    """Prints the events of a run, and keeps them for a timeline. It is a `Listener`."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, soft_wrap=True, highlight=False)
        self._started = time.monotonic()
        self.events: list[Timed] = []
        self._working: dict[str, tuple[str, float]] = {}
        """By subject, what is being done and since when."""
        self._latest = Event("", "")
        """The newest event, which says where the run stands."""
        self._announced_step = 0
        self._live = Live(
            console=self._console,
            get_renderable=self._rows,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._working.clear()
        self._latest = Event("", "")
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Take the live lines away, to print a plan or ask a question."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def __call__(self, event: Event) -> None:
        now = time.monotonic()
        self._latest = event
        if event.step and event.step != self._announced_step and not self._console.is_terminal:
            self._announced_step = event.step
            self._print(_position(event))
        if self._working.get(event.subject, [None])[0] == event.message:
            return
        self.events.append((now - self._started, event))
        self._working.pop("", None)
        self._working.pop(event.subject, None)
        if event.kind == "working":
            self._working[event.subject] = event.message, now
        if event.kind != "working" or not self._console.is_terminal:
            style = {"working": "", "done": "green", "warning": "yellow"}[event.kind]
            self._print(_about(event.subject, event.message), style)

    def _print(self, text: str, style: str = "") -> None:
        minutes, seconds = divmod(int(self.seconds), 60)
        stamp = styled(f"{minutes:3}:{seconds:02}  ", "dim")
        first, *rest = passage(text, style, len(stamp))
        self._console.print(stamp + first, *rest, sep="\n")

    def _rows(self) -> Group:
        now, rows = time.monotonic(), list[Text]()
        if (latest := self._latest).step:
            rows.append(styled(_position(latest), "bold"))
        for subject, (message, since) in sorted(self._working.copy().items())[:_LIVE_ROWS]:
            row = styled(f"{now - since:5.0f}s  ", "dim") + styled(_about(subject, message))
            row.truncate(self._console.width, overflow="ellipsis")
            rows.append(row)
        return Group(*rows)


def _position(event: Event) -> str:
    """Say where the run stands, as in "step 3 of 14 (control-plane), about 9 min left"."""
    text = f"step {event.step:,} of {event.steps:,}"
    if event.phase:
        text += f" ({event.phase})"
    if event.seconds_left is not None:
        text += f", {rough_time(event.seconds_left)} left"
    return text


def _about(subject: str, message: str) -> str:
    return f"{one_line(subject)}: {message}" if subject else message
