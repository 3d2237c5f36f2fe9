"""A recurring maintenance window, such as `Sat,Sun 22:00-04:00 Europe/Berlin`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kubehop.errors import InputError

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FORM = re.compile(r"(?:([A-Za-z,-]+) +)?(\d\d?:\d\d)-(\d\d?:\d\d) +(\S+)")


@dataclass(frozen=True)
class Window:
    days: frozenset[int]
    """Those on which it opens. Monday is 0."""
    opens: time
    closes: time
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str) -> "Window":
        advice = "Write it as 'Mon-Fri 22:00-04:00 Europe/Berlin'; the days may be left out."
        if not (match := _FORM.fullmatch(text.strip())):
            raise InputError(f"--window {text!r} is not a window. {advice}")
        try:
            zone = ZoneInfo(match[4])
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"--window: {match[4]!r} is no known time zone. {advice}") from None
        try:
            opens, closes = (
                time.fromisoformat(match[n].zfill(5).replace("24:00", "00:00")) for n in (2, 3)
            )
            return cls(frozenset(_days(match[1] or "mon-sun")), opens, closes, zone)
        except ValueError:
            raise InputError(f"--window {text!r} has a wrong day or time. {advice}") from None

    def spans(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """List when the window is open, from yesterday to a week ahead, in UTC."""
        for offset in range(-1, 9):
            day = now.astimezone(self.zone).date() + timedelta(days=offset)
            if day.weekday() in self.days:
                last = day + timedelta(days=self.closes <= self.opens)
                yield (
                    datetime.combine(day, self.opens, self.zone).astimezone(UTC),
                    datetime.combine(last, self.closes, self.zone).astimezone(UTC),
                )


def closing(windows: Iterable[Window], now: datetime) -> datetime:
    """Return when the open window ends, or `now` if none is open. Windows that touch are one."""
    end = now
    for opens, closes in sorted(span for each in windows for span in each.spans(now)):
        if opens <= end < closes:
            end = closes
    return end


def next_opening(windows: Iterable[Window], now: datetime) -> datetime:
    return min(
        opens.astimezone(each.zone)
        for each in windows
        for opens, _ in each.spans(now)
        if opens > now
    )


def _days(text: str) -> Iterator[int]:
    for part in text.lower().split(","):
        first, dash, last = part.partition("-")
        start, end = _DAYS.index(first), _DAYS.index(last if dash else first)
        yield from ((start + step) % 7 for step in range((end - start) % 7 + 1))
