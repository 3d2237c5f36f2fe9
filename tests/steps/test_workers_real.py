"""The worker loop against a real API server. No kubelet runs, so the rolls have no swap."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from kubehop.engine.interrupt import Interrupt
from kubehop.engine.runner import run_steps
from kubehop.engine.turn import undo_leftovers
from kubehop.errors import InputError, PausedError, RefusedError
from kubehop.host.job import Outcome
from kubehop.kube.nodes import list_nodes
from kubehop.model.planning.limits import Condition, Limits
from kubehop.model.planning.request import Pool
from kubehop.model.planning.steps import Roll, Swap, Workers
from kubehop.model.window import Window
from kubehop.steps.precautions.balancer import MARK, out_of_balancer
from kubehop.steps.swaps import swap
from kubehop.steps.workers import rollout as workers
from kubehop.steps.workers import taint
from kubehop.steps.workers.cordon import cordon
from kubehop.steps.workers.drain import drain
from tests.checks.staged_workloads import CORE, disruption_controller, stage  # noqa: F401
from tests.plan.example import NEW
from tests.real_api import api, real_api  # noqa: F401
from tests.steps.workers_run import (
    NAMES,
    STEP,
    THEIRS,
    roll,
    run,  # noqa: F401
    specs,
)

# ruff: noqa: F811

pytestmark = pytest.mark.real


async def test_by_default_nothing_is_said_but_each_nodes_end(run):
    await roll(run)
    assert run.access.said == [f"{name}: kubelet 1.31.4 is Ready, uncordoned" for name in NAMES]


@pytest.mark.parametrize("width", ["1", "3"])
async def test_a_blocked_node_is_deferred_and_no_taint_stays(run, stage, monkeypatch, width):
    monkeypatch.setattr(workers, "_upgrades", lambda *_: True)
    seen, real_roll = [], workers.roll

    async def watched(run, step):
        seen.append([taint.KEY in str(spec) for spec in await specs(run)])
        await real_roll(run, step)

    monkeypatch.setattr(workers, "roll", watched)
    await stage.app("db", ["w1"])
    await stage.budget("db", healthy=1, minAvailable=1)
    with pytest.raises(PausedError, match=r"w1 was not drained .*drains/db-0 .*budget db"):
        await roll(run, drain_timeout=0.2, max_unavailable=width)
    assert list(run.ledger.states.values()).count("kubelet 1.31.4 is Ready, uncordoned") == 2
    assert run.ledger.states["w1"].endswith("uncordoned; deferred")
    assert (sum(seen[0]), sum(seen[-1])) == (3, 2)
    assert await specs(run) == [{"taints": [THEIRS]}] * 3
    [waiting] = [node for node in await list_nodes(stage.api) if node.deferred]
    assert waiting.deferred.startswith("w1 was not drained")
    await cordon(run, "w1")
    assert not any(node.deferred for node in await list_nodes(stage.api))


async def defer_w1(run, stage):
    await stage.pod("bare", "w1")
    with pytest.raises(PausedError, match="BarePod"):
        await roll(run)
    assert await deferred(run) == ["w1"]


async def deferred(run):
    return [node.name for node in await list_nodes(run.access.api) if node.deferred]


async def test_a_node_that_is_upgraded_by_other_means_is_no_longer_deferred(run, stage):
    await defer_w1(run, stage)
    await undo_leftovers(run.access, run.limits)
    assert await deferred(run) == ["w1"]
    upgraded = {"status": {"nodeInfo": {"kubeletVersion": "v1.32.3"}}}
    await stage.api.patch("/api/v1/nodes/w1/status", upgraded)
    assert await deferred(run) == []
    await undo_leftovers(run.access, run.limits)
    assert "annotations" not in (await stage.api.get("/api/v1/nodes/w1"))["metadata"]


async def test_a_node_whose_turn_needs_no_drain_is_no_longer_deferred(run, stage):
    await defer_w1(run, stage)
    run.see(replace(run.snapshot, nodes=tuple(await list_nodes(stage.api))))
    await run_steps(run, [Workers((Roll("w1", None, False, None, False),))])
    assert await deferred(run) == []


async def test_an_interrupt_in_a_drain_uncordons_and_starts_no_other(run, stage):
    await stage.app("db", ["w1"])
    await stage.budget("db", healthy=1, minAvailable=1)
    interrupt = Interrupt()
    interrupt.attach(run.stop)
    run.access.working = lambda *_: interrupt()
    with pytest.raises(PausedError, match="Interrupted"):
        await roll(run)
    assert run.ledger.states == {"w1": "kubelet unchanged; uncordoned"}
    assert await specs(run) == [{"taints": [THEIRS]}] * 3


@pytest.mark.parametrize("end", ["old", "stuck"])
async def test_a_failed_node_stays_cordoned_only_if_it_is_unhealthy(run, monkeypatch, end):
    async def ending(*_):
        return Outcome(end, "kubelet keeps exiting")

    async def locked():
        pass

    def swapping(run, step, keeps_budgets):
        return swap._carry_out(run, run.nodes[step.node], step, [], {})

    monkeypatch.setattr(swap, "_follow", ending)
    monkeypatch.setattr("kubehop.steps.workers.roll.swap", swapping)
    run.require_lock = locked
    with pytest.raises(RefusedError, match="kubelet keeps exiting"):
        await run_steps(run, [Roll("w1", None, True, Swap("w1", NEW, (), kubelet=NEW), True)])
    assert (await specs(run))[0].get("unschedulable", False) == (end == "stuck")
    assert ("left cordoned" in run.ledger.states["w1"]) == (end == "stuck")


async def test_a_rerun_undoes_what_a_killed_run_left(run, tmp_path):
    await taint.set_taints(run.access, NAMES, True)
    assert all(len(spec["taints"]) == 2 for spec in await specs(run))
    run.limits = Limits(lb_hook=f'echo "$KUBEHOP_ACTION $KUBEHOP_NODE" >>{tmp_path}/log')
    with pytest.raises(SystemExit):
        async with out_of_balancer(run, "cp2"):
            raise SystemExit
    await undo_leftovers(run.access, run.limits)
    assert await specs(run) == [{"taints": [THEIRS]}] * 3
    assert (tmp_path / "log").read_text() == "remove cp2\nrestore cp2\n"
    assert MARK not in str((await run.access.api.get("/api/v1/nodes/cp2"))["metadata"])


async def test_a_gate_that_turns_healthy_late_holds_each_node(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kubehop.steps.precautions.gates.POLL_SECONDS", 0.01)
    await roll(
        run,
        gates=("! rm sick || { echo shut >>log; false; }",),
        before_node='echo "$KUBEHOP_NODE" >>log',
        after_node='touch sick; echo "$KUBEHOP_RESULT" >>log',
    )
    assert " ".join((tmp_path / "log").read_text().split()) == "w1 done shut w2 done shut w3 done"


async def test_a_condition_is_a_gate(run, stage):
    await stage.pod("osd", "cp1")
    with pytest.raises(PausedError, match="has it as 'True'"):
        await roll(run, gates=(Condition(f"{CORE}/pods/osd", "Ready", "False"),), gate_timeout=0.1)
    assert not run.ledger.changed
    await roll(run, gates=(Condition(f"{CORE}/pods/osd", "Ready"),))
    assert set(run.ledger.states) == set(NAMES)


async def test_a_hook_that_hangs_fails_its_node_and_no_other_starts(run):
    with pytest.raises(RefusedError, match=r"w1: the --before-node hook did not end in 0\.3 s"):
        await roll(run, before_node="sleep 60", hook_timeout=0.3)
    assert run.access.said == ["w1: running the --before-node hook"]


async def test_a_hook_is_heard_while_it_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kubehop.steps.precautions.hooks._LOOK_SECONDS", 0.01)

    def hear(subject, message):
        run.access.said.append(f"{subject}: {message}")
        if message.endswith("patching"):
            (tmp_path / "heard").touch()

    run.access.working = hear
    hook = "echo patching; until rm heard 2>/dev/null; do sleep 0.05; done; printf password=hunter2"
    await roll(run, while_drained=hook, hook_timeout=60)
    assert run.access.said[1] == "w1: --while-drained: patching"
    assert run.access.said[2].startswith("w1: --while-drained: password=redacted")


async def test_a_volume_that_stays_attached_defers_its_node(run, stage):
    for node in ("w1", "w2"):
        spec = {"attacher": "csi", "nodeName": node, "source": {"persistentVolumeName": node}}
        await stage.make("/apis/storage.k8s.io/v1/volumeattachments", node, spec=spec)
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume |= {"hostPath": {"path": "/x"}, "claimRef": {"namespace": "drains", "name": "logs"}}
    await stage.make("/api/v1/persistentvolumes", "w2", spec=volume)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "1"}
    mounted = [{"name": "v", "persistentVolumeClaim": {"claimName": "logs"}}]
    await stage.pod("a", "w2", {"ownerReferences": [owner | {"controller": True}]}, volumes=mounted)
    with pytest.raises(PausedError, match="w1 still has the volume w1 attached"):
        await roll(run, detach_timeout=0.1)
    assert [name for name in NAMES if "deferred" in run.ledger.states[name]] == ["w1"]


async def test_drains_that_overlap_leave_one_dns_pod_serving(run, stage):
    pods = "/api/v1/namespaces/kube-system/pods"
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for node in ("w1", "w2"):
        spec = {"nodeName": node, "containers": [{"name": "dns", "image": "none"}]}
        await stage.make(pods, f"dns-{node}", {"labels": {"k8s-app": "kube-dns"}}, ready, spec=spec)
    run.waives, run.stop_reason = lambda _: True, "One round is enough."
    await asyncio.gather(drain(run, "w1"), drain(run, "w2"), return_exceptions=True)
    found = [(await stage.api.get(f"{pods}/dns-{node}"))["metadata"] for node in ("w1", "w2")]
    assert sum("deletionTimestamp" in each for each in found) == 1


async def test_no_node_starts_that_should_not_finish_in_time(run):
    now = datetime.now(UTC)
    with pytest.raises(PausedError, match="w1 needs about 1 min"):
        await roll(run, until=now + timedelta(seconds=30))
    later = f"{now + timedelta(hours=2):%H:%M}-{now + timedelta(hours=3):%H:%M} UTC"
    with pytest.raises(PausedError, match="No maintenance window is open"):
        await roll(run, until=None, windows=(Window.parse(later),))
    assert not run.ledger.changed


async def test_pools_by_label_each_keep_a_limit(run, monkeypatch):
    in_hand, most = set(), []

    async def rolled(_, step):
        in_hand.add(step.node)
        await asyncio.sleep(0.01)
        most.append(sorted(in_hand))
        in_hand.remove(step.node)

    monkeypatch.setattr(workers, "roll", rolled)
    for name, role in zip(NAMES, ("db", "db", "web"), strict=True):
        run.nodes[name] = replace(run.nodes[name], labels={"role": role})
    await roll(run, pool_label="role", max_unavailable="3", canary=False, pool_limits={"": "1"})
    assert most[0] == ["w1", "w3"]
    with pytest.raises(InputError, match="there is no pool 'wbe'"):
        await roll(run, pool_limits={"wbe": "2"})


@pytest.mark.parametrize(("pools", "label"), [((Pool("gpu", "gpu"),), ""), ((), "gpu")])
async def test_only_canaries_takes_one_of_each_pool_and_no_more_when_repeated(
    run, monkeypatch, pools, label
):
    async def rolled(run, step):
        run.nodes[step.node] = replace(run.nodes[step.node], kubelet=NEW)

    monkeypatch.setattr(workers, "roll", rolled)
    run.nodes["w3"] = replace(run.nodes["w3"], labels={"gpu": "big"})
    run.access.pools, run.limits = pools, Limits(only_canaries=True, pool_label=label)
    step = Workers(tuple(replace(r, swap=Swap(r.node, NEW, (), kubelet=NEW)) for r in STEP.rolls))
    for _ in range(2):
        with pytest.raises(PausedError, match="1 more worker"):
            await run_steps(run, [step])
        assert [name for name in NAMES if run.nodes[name].kubelet == NEW] == ["w1", "w3"]
