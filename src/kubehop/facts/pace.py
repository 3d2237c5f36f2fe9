"""What the cluster remembers of the times of earlier runs."""

from collections.abc import Sequence

from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.pace import Pace
from kubehop.model.records import Times, read_record

TIMES_ENTRY = "times.json"


def pace_of(snapshot: Snapshot) -> Pace:
    times = read_times(snapshot.data(layout.TIMES).get(TIMES_ENTRY)) or Times()
    measured = {kind: _upper_quartile(each) for kind, each in times.seconds.items() if each}
    return Pace(measured, snapshot.graces)


def read_times(text: str | None) -> Times | None:
    """Return None for a record that cannot be read. An estimate must not stop a run."""
    try:
        return read_record(text, Times, layout.TIMES) if text else Times()
    except InputError:
        return None


def _upper_quartile(seconds: Sequence[float]) -> float:
    """Windows go by it, so it errs on the long side. One wait for a budget does not count."""
    return sorted(seconds)[round(0.75 * (len(seconds) - 1))]
