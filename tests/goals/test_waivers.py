"""Findings and waivers go by workload, through a whole upgrade that moves its pods."""

import pytest

from kubehop.engine.converge import preview
from kubehop.errors import RefusedError
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.kube.workloads.pod_fields import SAFE_TO_EVICT
from kubehop.model.planning.request import Request
from kubehop.model.version import Version
from tests.goals import kills
from tests.goals.commands import UPGRADE, reaching
from tests.memory import example
from tests.memory.controllers import owned_by, pod

HASH = "7d9f8c6b54"
TEMPLATE = {
    "metadata": {"labels": {"pod-template-hash": HASH}},
    "spec": {"volumes": [{"name": "cache", "emptyDir": {}}]},
}


@pytest.fixture
def cluster():
    """The Deployment `web` has a pod on w1. Once evicted, it comes back on w2."""
    built = example.cluster("cp1", "w1", "w2")
    start(built, "bbbbb", "w1")
    built.on_change = lambda what: what.endswith("-bbbbb") and start(built, "ccccc", "w2")
    return built


def start(cluster, suffix, node):
    owner = owned_by("ReplicaSet", f"web-{HASH}")
    cluster.api.create("pods", pod(f"web-{HASH}-{suffix}", TEMPLATE, node, **owner))


def upgrade(*names, to="1.32.3"):
    waivers = tuple(f"EmptyDirData=kube-system/{name}" for name in names)
    return Upgrade(Request(Version.parse(to), waivers=waivers), {})


def findings(cluster, goal, tmp_path):
    planned = kills.run(lambda opened, limits: preview(opened, goal, limits), cluster, tmp_path)
    return [f for f in planned.plan.findings if f.check in ("EmptyDirData", "WaiverUnused")]


@pytest.mark.parametrize("name", ["web", f"web-{HASH}-bbbbb"])
def test_a_waiver_holds_when_the_pod_comes_back_under_a_new_name(cluster, tmp_path, name):
    plan = kills.run(reaching(upgrade(name)), cluster, tmp_path).approved.plan
    assert f"EVICT pods/web-{HASH}-ccccc" in cluster.changes
    assert not any(each.check == "WaiverUnused" for each in plan.findings)


@pytest.mark.parametrize(
    ("names", "severity", "unused"),
    [
        (["*"], "waived", []),
        (["wbe", "web"], "waived", ["wbe"]),
        ([f"web-{HASH}-bbbbb"], "blocker", []),
        ([f"web-{HASH}-bbbbb", f"web-{HASH}-ddddd"], "waived", []),
        # After a kill, the same command names a pod that has been replaced.
        ([f"web-{HASH}-bbbbb", f"web-{HASH}-zzzzz"], "waived", []),
        ([f"web-{HASH}-bbbbb", f"api-{HASH}-ddddd"], "blocker", [f"api-{HASH}-ddddd"]),
    ],
)
def test_two_pods_make_one_finding(cluster, tmp_path, names, severity, unused):
    start(cluster, "ddddd", "w2")
    found = findings(cluster, upgrade(*names), tmp_path)
    [data] = [each for each in found if each.check == "EmptyDirData"]
    assert (data.subject, data.severity, len(data.objects)) == ("kube-system/web", severity, 2)
    warned = [each.subject.rpartition("/")[2] for each in found if each.severity == "warning"]
    assert warned == unused


def test_a_pods_waiver_holds_for_its_workload_when_that_grows_during_the_run(cluster, tmp_path):
    def scale_up(event):
        if event.subject == "cp1" and "is Ready" in event.message and not scaled:
            scaled.append(start(cluster, "ddddd", "w2"))

    scaled = []
    kills.run(reaching(upgrade(f"web-{HASH}-bbbbb", to="1.33.4")), cluster, tmp_path, scale_up)
    assert f"EVICT pods/web-{HASH}-ddddd" in cluster.changes


def test_a_bare_pod_needs_no_waiver_once_it_is_marked_safe_to_evict(tmp_path):
    cluster = example.cluster("cp1", "w1")
    bare = cluster.api.create("pods", pod("debug", TEMPLATE, "w1"))
    with pytest.raises(RefusedError, match=r"\[BarePod\] kube-system/debug"):
        kills.run(UPGRADE, cluster, tmp_path)
    bare["metadata"]["annotations"] = {SAFE_TO_EVICT: "true"}
    kills.run(UPGRADE, cluster, tmp_path)
    assert "EVICT pods/debug" in cluster.changes
