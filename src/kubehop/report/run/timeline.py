"""What each node did and when, from the events of a run."""

from collections.abc import Iterable
from typing import Literal

from kubehop.model.events import Event
from kubehop.model.value import Value

Timed = tuple[float, Event]
"""An event, and the seconds from the start of the command."""


class Span(Value, frozen=True):
    start: float
    end: float
    message: str
    kind: Literal["working", "done", "warning", "unfinished"]


class Lane(Value, frozen=True):
    subject: str
    spans: tuple[Span, ...]

    @property
    def busy(self) -> float:
        return sum(span.end - span.start for span in self.spans)

    @property
    def troubled(self) -> bool:
        return any(span.kind in ("warning", "unfinished") for span in self.spans)


class RunReport(Value, frozen=True):
    """How a run ended, and what it did when."""

    end: Literal["done", "refused", "paused", "failed"]
    message: str
    seconds: float
    lanes: tuple[Lane, ...]


def lanes_of(events: Iterable[Timed], stopped: float | None = None) -> tuple[Lane, ...]:
    """Turn events into one lane for each subject.

    Work lasts until its subject's next step, and the cluster's own work until anyone's.
    What was in hand when a run `stopped` is unfinished.
    """
    spans: dict[str, list[Span]] = {}
    in_hand: dict[str, tuple[float, str]] = {}
    for at, event in events:
        lane = spans.setdefault(event.subject, [])
        if event.kind != "warning":
            for subject in {"", event.subject} & in_hand.keys():
                since, message = in_hand.pop(subject)
                spans[subject].append(Span(since, at, message, "working"))
        if event.kind == "working":
            in_hand[event.subject] = at, event.message
        else:
            lane.append(Span(at, at, event.message, event.kind))
    for subject, (since, message) in in_hand.items():
        if stopped is None:
            spans[subject].append(Span(since, since, message, "working"))
        else:
            spans[subject].append(Span(since, stopped, message, "unfinished"))
    return tuple(
        Lane(subject, tuple(sorted(lane, key=lambda span: span.start)))
        for subject, lane in spans.items()
    )


def crowd(lanes: Iterable[Lane], seconds: float, slices: int = 100) -> list[int]:
    """Count the lanes that were at work in each slice of a run."""
    counts, scale = [0] * slices, slices / (seconds or 1)
    for lane in lanes:
        reaches = (range(int(s.start * scale), int(s.end * scale) + 1) for s in lane.spans)
        for index in {min(index, slices - 1) for reach in reaches for index in reach}:
            counts[index] += 1
    return counts


def clock(seconds: float) -> str:
    """Spell a time span as 1:05, or as 2:01:05."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"
