"""1.29 to 1.33 in one command, with two drains for each worker and legal skew throughout."""

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop
from tests.skew_watch import skew_watched

pytestmark = pytest.mark.e2e

EDIT = "--terminated-pod-gc-threshold=500"


@pytest.fixture(scope="module")
def lab():
    hops = ["1.30.3", "1.31.4", "1.32.3", "1.33.4"]
    with real.booted(Spec("1.29.4", 1, 2, upgrade_to=hops)) as running:
        yield running


def test_four_minors(lab):
    edit_file(lab, "cp1", layout.path_of(layout.CONTROLLER_MANAGER), add_flags(EDIT))
    await_flag(lab, "cp1", EDIT)
    assert as_json(lab, "upgrade", "route", "1.33.4")["drainsSaved"] == 4

    with skew_watched(lab) as seen:
        done = kubehop(lab, "upgrade", "apply", "1.33.4", "--yes")

    assert seen.breaches == []
    assert seen.history["cp1", layout.APISERVER] == [29, 30, 31, 32, 33]
    assert seen.history["w1", "kubelet"] == seen.history["w2", "kubelet"] == [29, 32, 33]
    assert seen.drains("w1") == seen.drains("w2") == 2
    assert "4 fewer than one minor at a time" in done.stdout
    assert set(real.running_versions(lab).values()) == {"1.33.4"}
    assert EDIT in real.argv(lab, "cp1", layout.CONTROLLER_MANAGER)
    assert [edit["live"] for edit in as_json(lab, "drift", exits=1)["edits"]] == ["500"]
