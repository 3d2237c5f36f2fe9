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
from kubehop.report.terminal import one_line, passage, styled
from kubehop.report.timeline import Timed

_LIVE_ROWS = 20


class Progress:
    """A `Listener`. It keeps the events, for a timeline."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, soft_wrap=True, highlight=False)
        self._started = time.monotonic()
        self.events: list[Timed] = []
        self._working: dict[str, tuple[str, float]] = {}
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
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For printing a plan, or asking a question."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def __call__(self, event: Event) -> None:
        now = time.monotonic()
        if self._working.get(event.subject, [None])[0] == event.message:
            return
        self.events.append((now - self._started, event))
        self._working.pop("", None)
        self._working.pop(event.subject, None)
        if event.kind == "working":
            self._working[event.subject] = event.message, now
        if event.kind != "working" or not self._console.is_terminal:
            minutes, seconds = divmod(int(now - self._started), 60)
            style = {"working": "", "done": "green", "warning": "yellow"}[event.kind]
            stamp = styled(f"{minutes:3}:{seconds:02}  ", "dim")
            first, *rest = passage(_said(event.subject, event.message), style, len(stamp))
            self._console.print(stamp + first, *rest, sep="\n")

    def _rows(self) -> Group:
        now, rows = time.monotonic(), list[Text]()
        for subject, (message, since) in sorted(self._working.copy().items())[:_LIVE_ROWS]:
            row = styled(f"{now - since:5.0f}s  ", "dim") + styled(_said(subject, message))
            row.truncate(self._console.width, overflow="ellipsis")
            rows.append(row)
        return Group(*rows)


def _said(subject: str, message: str) -> str:
    return f"{one_line(subject)}: {message}" if subject else message
