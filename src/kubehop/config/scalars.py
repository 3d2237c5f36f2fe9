"""The single values that a config field may hold: how each is recognised, and what it means."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubehop.config.units import (
    amount,
    nanoseconds,
    normal_duration,
    normal_quantity,
    spell_duration,
)


@dataclass(frozen=True)
class Scalar:
    expected: str
    """Completes "must be ..."."""
    accepts: Callable[[Any], bool]
    is_text: bool = True
    normal: Callable[[Any], object] = lambda value: value
    """Gives the one spelling of a value. What it cannot read stays as it is."""
    zero: object = ""
    """Go's zero value, in that spelling."""
    choices: tuple[str, ...] = ()
    required: bool = False
    zero_counts: bool = False
    """Go holds it behind a pointer, so `0` or `false` is not the same as leaving it out."""
    default: object = None


_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def one_of(choices: list[str]) -> Scalar:
    expected = f"one of {', '.join(choices)}"
    return Scalar(expected, lambda value: value in ("", *choices), choices=tuple(choices))


def unquoted(text: str) -> object:
    """Return the number or boolean that the text spells, or else the text."""
    if re.fullmatch(r"-?[0-9]{1,19}", text):
        return int(text)
    if re.fullmatch(rf"-?{_DECIMAL}", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _matching(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_int(value: Any) -> bool:
    return _is_number(value) and abs(value) < 2**63 and value == int(value)


def _is_address(value: object) -> bool:
    return isinstance(value, str) and _parses(ipaddress.ip_address, value)


def _is_subnets(value: object) -> bool:
    return isinstance(value, str) and all(
        "/" in part and _parses(ipaddress.ip_interface, part.strip())
        for part in (value.split(",") if value else ())
    )


def _is_duration(value: object) -> bool:
    return nanoseconds(value) is not None


def _is_quantity(value: object) -> bool:
    return _is_number(value) or (isinstance(value, str) and amount(value) is not None)


def _normal_interval(value: Any) -> object:
    length = int(value) if _is_int(value) else nanoseconds(value)
    return value if length is None else spell_duration(length)


def _normal_duration(value: object) -> object:
    return _normal_interval(value) if isinstance(value, str) else value


def _normal_version(value: object) -> object:
    """Spell `1.32.3` as `v1.32.3`. A label such as `stable` stays."""
    return f"v{value}" if isinstance(value, str) and value[:1].isdecimal() else value


_is_name = _matching(rf"(\*\.)?{_LABEL}(\.{_LABEL})*")

SCALARS = {
    "text": Scalar("text", _is_text),
    "bool": Scalar(
        "true or false", lambda value: isinstance(value, bool), is_text=False, zero=False
    ),
    "int": Scalar("a whole number", _is_int, is_text=False, zero=0),
    "number": Scalar("a number", _is_number, is_text=False, zero=0),
    "duration": Scalar(
        "a duration such as 30s or 1h30m", _is_duration, normal=_normal_duration, zero="0s"
    ),
    "interval": Scalar(
        "a duration such as 5s, or nanoseconds",
        lambda value: _is_duration(value) or _is_int(value),
        is_text=False,
        normal=_normal_interval,
        zero="0s",
    ),
    "quantity": Scalar("a quantity such as 200Mi", _is_quantity, normal=normal_quantity, zero="0"),
    # Go holds these two as text, and the component parses them later.
    "quantity-text": Scalar("text", _is_text, normal=normal_quantity),
    "duration-text": Scalar("text", _is_text, normal=normal_duration),
    "version": Scalar("text such as v1.32.3", _is_text, normal=_normal_version),
    "address": Scalar("an IP address", lambda value: value == "" or _is_address(value)),
    "subnets": Scalar("subnets such as 10.96.0.0/12, with commas between", _is_subnets),
    "host": Scalar(
        "an IP address or a DNS name in lower case",
        lambda value: _is_name(value) or _is_address(value),
    ),
    "label": Scalar("a name of lower-case letters, digits and dashes", _matching(_LABEL)),
    "path": Scalar("an absolute path", _matching(r"/.*")),
    "flag": Scalar("a flag's name without its leading dashes", _matching(r"[^-\s=][^\s=]*")),
}
