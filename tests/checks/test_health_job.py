"""The Job with which kubeadm tests the cluster, which has 15 s to run."""

from types import SimpleNamespace

import pytest

from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.ledger import Ledger
from kubehop.model.planning.steps import Kubeadm
from kubehop.steps import confirm
from tests.plan.example import NEW, cluster, planned, with_manifest

LATE = "[ERROR CreateJob]: Job 'upgrade-health-check' did not complete in 15s"


def test_its_image_is_staged_on_each_node_that_the_hop_changes():
    stages = planned(cluster("cp1", "w1")).stages
    holding = {stage.node for stage in stages if "registry.k8s.io/pause:3.10" in stage.images}
    assert holding == {"cp1", "w1"}


async def run_through(monkeypatch, reports):
    """Each run of kubeadm uses up one report of a failure, and succeeds when none is left."""

    async def upgrade(*_):
        if reports:
            return SimpleNamespace(end="failed", report=reports.pop(0))
        return SimpleNamespace(end="ok", report="")

    async def at_once(*_):
        pass

    monkeypatch.setattr(confirm, "upgrade", upgrade)
    access = SimpleNamespace(working=lambda *_: None, host=lambda _: None)
    nodes = {"w1": cluster("w1").nodes[0]}
    run = SimpleNamespace(nodes=nodes, planned=nodes, access=access, ledger=Ledger())
    run.wait, run.require_lock, run.verified, run.control_planes = at_once, at_once, {}, []
    await confirm.run_kubeadm(run, Kubeadm("w1", NEW, ("upgrade", "node"), {}, {}, (), ()))


async def test_a_late_job_is_tried_again(monkeypatch):
    reports = [LATE, LATE]
    await run_through(monkeypatch, reports)
    assert not reports


@pytest.mark.parametrize(("report", "runs"), [(LATE, 3), ("[ERROR Other]: it is broken", 1)])
async def test_a_failure_that_lasts_or_is_another_one_is_told(monkeypatch, report, runs):
    reports = [report] * 5
    with pytest.raises(RefusedError, match=report.partition(": ")[2]) as raised:
        await run_through(monkeypatch, reports)
    assert ("--waive CreateJob" in str(raised.value)) == (report == LATE)
    assert len(reports) == 5 - runs


def test_no_leader_is_awaited_where_election_is_off():
    snapshot = cluster("cp1")
    text = snapshot.nodes[0].text(layout.path_of(layout.SCHEDULER))
    text = text.replace("--leader-elect=true", "--leader-elect=false")
    run = with_manifest(snapshot, "cp1", layout.SCHEDULER, text)
    assert confirm._elects(run, layout.CONTROLLER_MANAGER)
    assert not confirm._elects(run, layout.SCHEDULER)
