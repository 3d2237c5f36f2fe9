"""An edited Corefile on the way to 1.32, whose stock Corefile changes the cache plugin."""

import pytest

from kubehop.model.layout import CONFIG_STAMP, COREDNS, COREFILE
from kubehop.model.planning.steps import Update
from kubehop.model.version import Version
from kubehop.plan.approval import unapproved
from kubehop.plan.builder import HopBuilder, PlanBuilder
from kubehop.plan.edits.drift import drift_of
from kubehop.plan.edits.find import read_render, stamp_of
from kubehop.plan.upgrade.addons import update_addon
from tests.plan.example import NEW, cluster, planned, steps, with_field, with_stored
from tests.plan.rehearsal import Rehearsal

ONE = cluster("cp2")
ZONE = "# ours\nexample.invalid:53 {\n    whoami\n}\n"
OLD_STOCK = ONE.objects[COREFILE]["data"]["Corefile"]
NEW_STOCK = read_render(COREFILE, ONE.renders[NEW].objects[COREFILE].plain)["data"]["Corefile"]
EDITED = with_field(ONE, COREFILE, "data|Corefile", OLD_STOCK + ZONE)


def stamped(snapshot):
    """As `kubehop config` leaves it."""
    stamp = {CONFIG_STAMP: stamp_of(snapshot.objects[COREFILE])}
    snapshot = with_field(snapshot, COREFILE, "metadata|annotations", stamp)
    return with_field(snapshot, COREDNS, "spec|template|metadata|annotations", stamp)


def written(plan):
    return [step.after["data"]["Corefile"] for step in steps(plan, Update) if step.key == COREFILE]


def warnings(plan):
    return [each for each in plan.findings if each.check == "CorefileChangeMissed"]


def corefile_edits(snapshot):
    return [edit.label for edit in drift_of(snapshot, {}).edits if edit.target == COREFILE]


def test_the_change_is_merged_and_shown():
    plan = planned(EDITED)
    assert (written(plan), warnings(plan)) == ([NEW_STOCK + ZONE], [])
    [diff] = [diff for diff in plan.hops[0].diffs if diff.target == COREFILE]
    added = [line[1:].strip() for line in diff.unified.splitlines() if line.startswith("+ ")]
    assert "disable denial cluster.local" in added
    assert "whoami" not in added
    assert any("merged into your Corefile" in note for note in plan.hops[0].notes)


@pytest.mark.parametrize("start", [EDITED, stamped(EDITED)], ids=["by hand", "by kubehop config"])
def test_a_rerun_from_any_moment_sees_nothing_new(start):
    first, run = planned(start), Rehearsal(start)
    end = run.run(first)
    for moment, snapshot, _ in run.moments:
        again = planned(snapshot)
        assert unapproved(first, again) == [], moment
        assert corefile_edits(snapshot) == corefile_edits(start), moment
        assert Rehearsal(snapshot).run(again).objects == end.objects, moment
    assert end.objects[COREFILE]["data"]["Corefile"] == NEW_STOCK + ZONE
    assert planned(end).is_empty


def test_the_pods_get_the_stamp_of_the_merged_corefile():
    end = Rehearsal(stamped(EDITED)).run(planned(stamped(EDITED)))
    annotations = end.objects[COREDNS]["spec"]["template"]["metadata"]["annotations"]
    assert annotations == {CONFIG_STAMP: stamp_of(end.objects[COREFILE])}


@pytest.mark.parametrize("start", [EDITED, stamped(EDITED)], ids=["by hand", "by kubehop config"])
def test_the_next_hop_leaves_the_merge_alone(start):
    """1.33 has the stock Corefile of 1.32."""
    builder, counts = PlanBuilder(start, planned(start).request), []
    for version in (NEW, Version.parse("1.33.4")):
        hop = HopBuilder(builder, version, ONE.renders[NEW])
        update_addon(hop, "coredns")
        counts.append((sum(step.key == COREFILE for step in hop.steps), len(hop.notes)))
    assert counts == [(1, 1), (0, 0)]
    assert hop.steps == []


def test_a_change_to_a_plugin_of_yours_is_a_warning():
    plan = planned(with_field(ONE, COREFILE, "data|Corefile", OLD_STOCK.replace("e 30", "e 60")))
    [warning] = warnings(plan)
    assert (written(plan), warning.severity) == ([], "warning")
    assert "cache 30 { disable success cluster.local; disable denial" in warning.message


def test_nothing_is_merged_for_a_coredns_that_may_be_older():
    plan = planned(with_stored(EDITED, dns={"imageTag": "v1.8.6"}))
    [warning] = warnings(plan)
    assert written(plan) == []
    assert "an image tag of your choice" in warning.message


def test_a_dropped_edit_gives_the_stock_corefile():
    [edit] = [edit for edit in planned(EDITED).edits if edit.target == COREFILE]
    plan = planned(EDITED, drop_edits=(edit.id,))
    assert (written(plan), warnings(plan)) == ([NEW_STOCK], [])
