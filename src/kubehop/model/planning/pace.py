"""How long steps take on one cluster."""

from kubehop.model.value import Value


class Pace(Value, frozen=True):
    """What a plan's duration is estimated from. All values are seconds."""

    measured: dict[str, float] = {}  # noqa: RUF012 (msgspec copies the default)
    """By kind of step, what earlier runs have taken."""
    graces: dict[str, int] = {}  # noqa: RUF012
    """By node, the longest grace period of the pods that a drain evicts."""
