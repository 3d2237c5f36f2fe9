from msgspec.structs import replace

from kubehop.model.planning.finding import Finding
from tests.plan.example import cluster, planned


def test_a_plan_lists_what_was_odd_about_the_fleet():
    odd = Finding("HostNotInCluster", "balancer", "No Node matches.", "Check it.", "warning")
    assert odd in planned(replace(cluster(), warnings=(odd,))).findings
