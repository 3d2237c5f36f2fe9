"""The estimate learns from the runs on its cluster."""

from kubehop.engine.converge import preview
from kubehop.model.planning.limits import Limits
from kubehop.report.duration import duration_lines, expected_seconds
from tests.goals import commands, kills
from tests.memory import access, example


def planned(cluster):
    return access.run(cluster, lambda each: preview(each, commands.REBOOT.goal, Limits())).plan


def grounds(plan):
    return " ".join(" ".join(map(str, duration_lines(plan, Limits()))).split())


def test_a_first_estimate_follows_the_grace_periods():
    cluster = example.cluster("cp1", "w1")
    before = expected_seconds(planned(cluster), Limits())
    cluster.api.list("pods", {"labelSelector": "k8s-app=kube-dns"})["items"][0]["spec"] |= {
        "terminationGracePeriodSeconds": 630
    }
    assert expected_seconds(planned(cluster), Limits()) == before + 600
    assert "the pods' grace periods" in grounds(planned(cluster))


def test_the_next_estimate_is_near_what_the_last_run_took(tmp_path):
    cluster = example.cluster("cp1", "w1")
    first, began = expected_seconds(planned(cluster), Limits()), cluster.clock.elapsed
    kills.run(commands.REBOOT, cluster, tmp_path)
    took, plan = cluster.clock.elapsed - began, planned(cluster)
    assert abs(expected_seconds(plan, Limits()) - took) < 0.15 * took < first - took
    assert "the times of earlier runs" in grounds(plan)


def test_a_record_that_cannot_be_read_stops_nothing_and_stays(tmp_path):
    cluster, events = example.cluster("cp1", "w1"), []
    data = {"times.json": '{"format": 2}'}
    cluster.api.create("configmaps", {"metadata": {"name": "kubehop-times"}, "data": dict(data)})
    kills.run(commands.REBOOT, cluster, tmp_path, events.append)
    assert cluster.api.get("configmaps", "kubehop-times")["data"] == data
    assert any("times are not kept" in each.message for each in events)
