"""Host patterns, such as `w[01:03]:2222`."""

import re

from kubehop.errors import InputError

MAX_HOSTS = 20_000

_RANGE = re.compile(r"\[(?:(\d{0,9}):(\d{1,9})|([a-zA-Z]):([a-zA-Z]))(?::([1-9]\d{0,8}))?\]")
_WITH_PORT = re.compile(r"((?:[^:\[\]]|\[[^\]]*\])+):(\d{1,9})")
_HOST = re.compile(r"[\w.:-]+")


def expand(pattern: str, place: str) -> tuple[list[str], int | None]:
    """Return a pattern's host names and its port. `w[01:03]` is w01, w02 and w03."""
    port = None
    if with_port := _WITH_PORT.fullmatch(pattern):
        pattern, port = with_port[1], int(with_port[2])
    names, position = [""], 0
    for match in _RANGE.finditer(pattern):
        first, last, low, high, stride = match.groups()
        start, stop = (ord(low), ord(high)) if low else (int(first or 0), int(last))
        steps = range(start, stop + 1, int(stride or 1))
        if not 0 < len(names) * len(steps) <= MAX_HOSTS:
            raise InputError(f"{place}: a range must hold 1 to {MAX_HOSTS:,} hosts. Correct it.")
        parts = [chr(step) if low else str(step).zfill(len(first)) for step in steps]
        names = [name + pattern[position : match.start()] + p for name in names for p in parts]
        position = match.end()
    names = [(name + pattern[position:]).strip("[]") for name in names]
    if not _HOST.fullmatch(names[0]) or len(names[0]) > 253:
        raise InputError(f"{place}: expected a host name. Check that the file is an inventory.")
    return names, port
