"""A run that was killed in a drain leaves workloads short of a replica for a moment."""

import pytest
from msgspec.structs import replace

from kubehop.checks.workloads.drains import NEVER_MET, OVERLAP
from kubehop.model.cluster.workloads import Obstacle
from tests.plan.example import cluster, planned, with_node


@pytest.mark.parametrize(
    ("check", "ours", "severity"),
    [(NEVER_MET, False, "blocker"), (NEVER_MET, True, "warning"), (OVERLAP, True, "blocker")],
)
def test_a_count_of_replicas_does_not_block_the_rerun(check, ours, severity):
    snapshot = with_node(cluster("cp1", "w1"), "w1", cordoned=True, cordoned_by_us=ours)
    plan = planned(replace(snapshot, obstacles=(Obstacle("w1", "default/web", check),)))
    assert [each.severity for each in plan.findings if each.check == check] == [severity]
