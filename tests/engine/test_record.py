import re

import pytest

from kubehop.engine.record import on_record
from kubehop.errors import PausedError, RefusedError
from kubehop.model.planning.limits import Limits
from kubehop.steps.context import Run
from tests.plan.example import cluster


def run_with(path):
    return Run(None, cluster("cp1"), Limits(record=path), lambda _: False)


def test_runs_add_up_in_one_file(tmp_path):
    path = tmp_path / "record.txt"
    first, second = run_with(path), run_with(path)
    first.ledger.states = {"w2": "Ready", "w1": "Ready", "w3": "deferred"}
    with pytest.raises(PausedError), on_record(first, "upgrade to 1.32.3"):
        raise PausedError("w3 waits for \x1b[2Jdb, password=hunter2")
    with on_record(second, "certs renew"):
        assert path.read_text().endswith("starts: certs renew\n")
    text = re.sub(r"(?m)^20\S+ \S+ UTC  (\S+@\S+ )?|-[0-9a-f]{12}$", "", path.read_text())
    assert text.splitlines() == [
        *("", "starts: upgrade to 1.32.3", "  Ready: w1, w2", "  deferred: w3", "it has paused"),
        "  w3 waits for  [2Jdb, password=redacted",
        *("", "starts: certs renew", "it is done"),
    ]


def test_a_file_that_cannot_be_written_stops_the_run_before_it_starts(tmp_path):
    refusal = pytest.raises(RefusedError, match="Choose another --record")
    with refusal, on_record(run_with(tmp_path), "upgrade"):
        pytest.fail("it started")
