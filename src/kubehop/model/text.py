"""Pieces of English that many messages share."""

from collections.abc import Iterable


def listed(names: Iterable[str], limit: int = 10) -> str:
    """Join names in the order given, and count those past the limit: "a, b, c and 12 more"."""
    every = list(names)
    shown = ", ".join(every[:limit])
    if len(every) <= limit:
        return shown
    return f"{shown} and {len(every) - limit:,} more"
