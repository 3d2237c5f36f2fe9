"""A run that was killed in a drain leaves workloads short of a replica for a moment."""

import pytest
from msgspec.structs import replace

from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning import checks
from tests.plan.example import cluster, planned, with_node


@pytest.mark.parametrize(
    ("check", "ours", "severity"),
    [
        (checks.BUDGET_NEVER_MET.name, False, "blocker"),
        (checks.BUDGET_NEVER_MET.name, True, "warning"),
        (checks.BUDGET_OVERLAP.name, True, "blocker"),
    ],
)
def test_a_count_of_replicas_does_not_block_the_rerun(check, ours, severity):
    snapshot = with_node(cluster("cp1", "w1"), "w1", cordoned=True, cordoned_by_us=ours)
    plan = planned(replace(snapshot, obstacles=(Obstacle("w1", "default/web", check),)))
    assert [each.severity for each in plan.findings if each.check == check] == [severity]
