"""Planning does the same work for each further worker. Work is counted in lines that run."""

import sys

import pytest

from kubehop.plan.status import status_of
from tests.plan.example import planned, with_stored
from tests.plan.grown import grown


def lines_run(work, snapshot):
    count = 0

    def note(_frame, event, _argument):
        nonlocal count
        count += event == "line"
        return note

    def enter(frame, _event, _argument):
        # The comparisons see one document at a time, and are most of the lines.
        name = frame.f_globals.get("__name__", "")
        return note if name.startswith("kubehop.") and not name.startswith("kubehop.diff") else None

    previous = sys.gettrace()
    sys.settrace(enter)
    try:
        work(snapshot)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize(
    ("work", "stored"), [(planned, "v1.31.4"), (planned, "stable"), (status_of, "v1.31.4")]
)
def test_each_further_worker_costs_the_same(work, stored):
    snapshots = [with_stored(grown(count), kubernetesVersion=stored) for count in (10, 30, 50)]
    work(snapshots[0])  # Fills the caches.
    small, middle, large = (lines_run(work, each) for each in snapshots)
    assert 0 < large - middle <= middle - small
