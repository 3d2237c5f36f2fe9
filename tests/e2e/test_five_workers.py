"""Five workers in parallel under a budget, with a late gate, hooks and a deferred node."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import workload
from kubehop.lab.shell import wait_for
from kubehop.steps.workers.taint import KEY
from tests import real_cluster as real
from tests.e2e.pinned_pod import pin_a_pod, unpin
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

OLD, NEW = "1.31.4", "1.32.3"
WORKERS = ["w1", "w2", "w3", "w4", "w5"]


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec(OLD, 1, 5, upgrade_to=[NEW])) as running:
        workload.deploy(running)
        kubehop(running, "upgrade", "apply", NEW, "--workers=hold", "--yes")
        real.settle(running)
        yield running


def kubelets(lab):
    versions = real.running_versions(lab)
    return [versions[node, "kubelet"] for node in WORKERS]


def test_workers_roll_together_and_the_blocked_one_is_deferred(lab):
    pin_a_pod(lab, "w5")
    log, sick, drained = (lab.folder / name for name in ("turns", "sick", "drained"))
    log.write_text("")
    options = {
        "--max-unavailable": "3",
        "--drain-timeout": "60s",
        "--waive": "BudgetNeverMet,BudgetDeadlock,NowhereToGo",
        # After each node, the gate is shut the first time that it is asked.
        "--gate": f"! rm {sick} || {{ echo shut - >>{log}; false; }}",
        "--before-node": f'echo "start $KUBEHOP_NODE" >>{log}',
        "--while-drained": f'kubectl get node "$KUBEHOP_NODE" --no-headers >>{drained}',
        "--after-node": f'touch {sick}; echo "$KUBEHOP_RESULT $KUBEHOP_NODE" >>{log}',
    }
    given = [f"{name}={value}" for name, value in options.items()]
    with workload.BudgetWatch(lab) as watch, real.watching(lab, "/api/v1/nodes") as events:
        done = kubehop(lab, "upgrade", "apply", NEW, *given, "--yes", exits=4)
    assert watch.fewest >= workload.MIN_AVAILABLE
    said = " ".join(done.stderr.split())
    assert "w5 was not drained" in said
    assert "default/stuck-" in said
    assert "budget stuck" in said

    turns = [line.split() for line in log.read_text().splitlines()]
    whats = [what for what, _ in turns]
    assert whats[:3] == ["start", "done", "shut"]  # The canary is alone, and the gate holds.
    in_hand = accumulate({"start": 1, "shut": 0}.get(what, -1) for what in whats)
    assert 2 <= max(in_hand) <= 3
    ends = {node: what for what, node in turns if what not in ("start", "shut")}
    assert ends == dict.fromkeys(WORKERS, "done") | {"w5": "deferred"}
    assert kubelets(lab) == [NEW] * 4 + [OLD]
    seen = sorted(line.split()[:2] for line in drained.read_text().splitlines())
    assert seen == [[node, "Ready,SchedulingDisabled"] for node in WORKERS[:4]]

    tainted = {e["object"]["metadata"]["name"] for e in events if KEY in str(e["object"]["spec"])}
    assert tainted == set(WORKERS)
    assert KEY not in json.dumps(real.get(lab, "nodes"))
    assert real.cordoned(lab) == []


def test_the_last_finishes_once_its_pod_is_gone_though_a_hook_reboots_it(lab):
    unpin(lab)
    asked, back = lab.folder / "asked", lab.folder / "back"
    os.mkfifo(back)
    hook = f'--while-drained=echo "$KUBEHOP_NODE" >{asked}; cat {back}'
    with ThreadPoolExecutor() as pool:
        run = pool.submit(kubehop, lab, "upgrade", "apply", NEW, hook, "--yes")
        wait_for(lambda: None if asked.exists() or run.done() else "the hook", seconds=300)
        assert not run.done(), run.result().stderr
        lab.cut_power("w5")
        lab.power_on("w5")
        back.write_text("")
        run.result()
    assert asked.read_text() == "w5\n"
    assert kubelets(lab) == [NEW] * 5
    assert real.cordoned(lab) == []


@pytest.mark.parametrize("command", [("upgrade", "apply", NEW), ("unlock",)])
def test_a_taint_that_a_killed_run_left_is_removed(lab, command):
    lab.kubectl("taint", "node", "w2", f"{KEY}:PreferNoSchedule")
    kubehop(lab, *command)
    assert KEY not in json.dumps(real.get(lab, "nodes"))
