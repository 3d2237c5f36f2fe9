"""Read Kubernetes quantities and Go durations, and give each value one spelling."""

import re
from fractions import Fraction
from functools import lru_cache

_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_SUFFIXES = {
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{
        letter: Fraction(1000) ** power
        for power, letter in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)
    },
}
_QUANTITY = re.compile(rf"([-+]?{_NUMBER}(?:[eE][-+]?[0-9]{{1,2}})?)({'|'.join(_SUFFIXES)})")
_NANOSECONDS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TERM = re.compile(rf"({_NUMBER})(ns|us|ms|s|m|h)")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_TERM.pattern})+)")


def amount(quantity: object) -> Fraction | None:
    """Return the value of `250m`, `1Gi` or `0.5`, or None if it is not a quantity."""
    match = _QUANTITY.fullmatch(str(quantity))
    return Fraction(match[1]) * _SUFFIXES[match[2]] if match else None


def normal_quantity(quantity: object) -> object:
    """Spell `1024Mi` as `1Gi`, and `0.5` as `500m`. Anything else, such as `10%`, stays."""
    value = amount(quantity)
    return quantity if value is None else _shortest_spelling(value)


@lru_cache(maxsize=512)
def _shortest_spelling(value: Fraction) -> str:
    exact = [f"{value / size}{suffix}" for suffix, size in _SUFFIXES.items() if value % size == 0]
    return min(exact, key=len, default=str(value))


def nanoseconds(duration: object) -> int | None:
    """Return the length of `1m30s` or `-5ms`, or None if it is not a duration."""
    return _parse_duration(duration) if isinstance(duration, str) else None


@lru_cache(maxsize=512)  # Thousands of workers share a few values.
def _parse_duration(duration: str) -> int | None:
    text = duration.replace("µs", "us")
    if not _DURATION.fullmatch(text):
        return None
    length = int(sum(Fraction(count) * _NANOSECONDS[unit] for count, unit in _TERM.findall(text)))
    return -length if text.startswith("-") else length


def seconds(duration: object) -> float:
    """Return the length of a duration. It is 0 for a negative one, and for any other value."""
    return max(0, nanoseconds(duration) or 0) / 1e9


@lru_cache(maxsize=512)
def spell_duration(length: int) -> str:
    """Write nanoseconds as a duration such as `1m30s`."""
    text, rest = "", abs(length)
    for unit, size in _NANOSECONDS.items():
        count, rest = divmod(rest, size)
        if count:
            text += f"{count}{unit}"
    return f"-{text}" if length < 0 else text or "0s"


def normal_duration(value: object) -> object:
    """Spell `90s` as `1m30s`, and `1h0m0s` as `1h`. Anything else stays.

    A bare `0` stays too: as the value of a flag, it may just as well be a number.
    """
    length = nanoseconds(value)
    if length is None or str(value).lstrip("+-") == "0":
        return value
    return spell_duration(length)
