"""What a check found."""

from typing import Literal

from kubehop.model.value import Value
from kubehop.model.version import Version


class Finding(Value, frozen=True):
    check: str
    """The stable name that `--waive` takes, such as `BarePod`."""
    subject: str
    """The node or object that it is about."""
    message: str
    fix: str
    severity: Literal["blocker", "warning", "waived"] = "blocker"
    waivable: bool = False
    hop: Version | None = None
