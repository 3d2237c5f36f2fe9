"""Quantities and durations by value: each value has one spelling."""

import re
from fractions import Fraction

_NUMBER = r"(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
_SUFFIXES = {
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{
        letter: Fraction(1000) ** power
        for power, letter in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)
    },
}
_QUANTITY = re.compile(rf"([-+]?{_NUMBER}(?:[eE][-+]?\d\d?)?)({'|'.join(_SUFFIXES)})")
_NANOSECONDS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TERM = re.compile(rf"({_NUMBER})(ns|us|ms|s|m|h)")
_DURATION = re.compile(rf"(?:{_TERM.pattern})+")


def amount(quantity: object) -> Fraction | None:
    """The value of `250m`, `1Gi` or `0.5`. None for what is not a quantity."""
    match = _QUANTITY.fullmatch(str(quantity))
    return Fraction(match[1]) * _SUFFIXES[match[2]] if match else None


def normal_quantity(quantity: object) -> object:
    """`1024Mi` is `1Gi`, and `0.5` is `500m`. Anything else, such as `10%`, stays as it is."""
    value = amount(quantity)
    if value is None:
        return quantity
    exact = [f"{value / size}{suffix}" for suffix, size in _SUFFIXES.items() if value % size == 0]
    return min(exact, key=len, default=str(value))


def normal_duration(duration: object) -> object:
    """`90s` is `1m30s`, and `1h0m0s` is `1h`. Anything else stays as it is."""
    if not isinstance(duration, str) or not _DURATION.fullmatch(duration):
        return duration
    rest = int(sum(Fraction(count) * _NANOSECONDS[unit] for count, unit in _TERM.findall(duration)))
    text = ""
    for unit, size in _NANOSECONDS.items():
        count, rest = divmod(rest, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def seconds(duration: object) -> float:
    """0 for what is not a duration."""
    if not isinstance(duration, str) or not _DURATION.fullmatch(duration):
        return 0
    return sum(float(count) * _NANOSECONDS[unit] for count, unit in _TERM.findall(duration)) / 1e9
