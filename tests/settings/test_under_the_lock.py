"""What another run does between the question and the lock is neither undone nor passed over."""

import pytest

from kubehop.model import layout
from kubehop.model.layout import SCHEDULER

pytestmark = pytest.mark.real

SET = "set scheduler.extraArgs.v=4"


def meanwhile(bench, do):
    """What `do` does to the cluster happens as the next run takes the lock."""
    before = bench.now
    do()
    after, bench.now = bench.now, before
    bench.at_lock = lambda: setattr(bench, "now", after)
    return after


def test_a_change_starts_from_what_another_run_has_stored(kubehop, bench, config):
    meanwhile(bench, lambda: config("set kubelet.maxPods=200"))
    config(SET)
    revisions = kubehop("config history -o json").json["revisions"]
    changed = [(each["number"], [c["label"] for c in each["changes"]]) for each in revisions]
    assert changed == [(1, ["kubelet.maxPods"]), (2, ["scheduler.extraArgs.v"])]


def test_a_hand_edit_that_nobody_has_seen_is_not_replaced(bench, config):
    after = meanwhile(bench, lambda: bench.add_flag("cp2", SCHEDULER, "--v=9"))
    assert "Nobody has approved" in config(SET, exits=3)
    assert bench.now == after


def test_a_run_that_was_cut_off_meanwhile_blocks(bench, config, killed):
    after = meanwhile(bench, lambda: killed("set kubelet.maxPods=200"))
    assert "[UnfinishedChange]" in config(SET, exits=3)
    assert bench.now == after


def test_a_rollback_does_not_act_on_an_older_history(bench, config):
    config(SET)
    after = meanwhile(bench, lambda: config("set kubelet.maxPods=200"))
    assert "changed the history" in config("rollback", exits=3)
    assert bench.now == after


def test_the_editors_text_does_not_undo_newer_settings(bench, config, monkeypatch, tmp_path):
    monkeypatch.setenv("VISUAL", "sed -i 's/strictARP: false/strictARP: true/'")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    after = meanwhile(bench, lambda: config(SET))
    assert "changed since the editor opened" in config("edit", exits=2)
    assert bench.now.data(layout.PROXY_CONFIG) == after.data(layout.PROXY_CONFIG)
