"""When swap.sh goes back, and what it keeps then.

The script, etcd and kubectl are real. The kubelet is a loop that runs each manifest as a script.
"""

import pytest

from kubehop.host.job import file_inputs
from kubehop.model.layout import ETCD, SCHEDULER, path_of
from kubehop.model.planning.steps import Write
from tests.packages.machines import Machine

pytestmark = pytest.mark.real

JOURNAL = "/var/lib/kubehop/job/journal"
SYSTEMCTL = """#!/bin/sh
case $1 in stop) : >/stopped ;; start) rm -f /stopped ;; show) echo MainPID=0 ;; esac
"""
# For one static pod. It is started twice at most, as under a back-off. A file that is mounted
# over the process's cgroup makes it a process of that pod.
KUBELET = """#!/bin/bash
manifest=/etc/kubernetes/manifests/$1.yaml pods=/var/lib/kubelet/pods running= pid=
while sleep 0.1; do
  [ ! -e /stopped ] || { starts=0; continue; }
  text=$(cat "$manifest" 2>/dev/null)
  uid=${text:+$(md5sum <<<"$text" | cut -c1-32)}
  if [ "$uid" != "$running" ]; then
    [ -z "$running" ] || { kill "$pid"; wait; rm -r "$pods/$running"; }
    running=$uid pid= starts=0
  fi
  if [ -n "$uid" ] && ! kill -0 "$pid" && ((starts++ < 2)); then
    mkdir -p "$pods/$uid/containers/$1" && : >"$pods/$uid/containers/$1/$SRANDOM"
    echo "0::/pod$uid" >"/cgroup-$1"
    bash -c "mount --bind /cgroup-$1 /proc/\\$\\$/cgroup; $text" &
    pid=$!
  fi
done
"""
BOOT = f"""
ip link set lo up; rm -rf /stopped /var/lib/kubelet/pods
for part in {ETCD} {SCHEDULER}; do static-pod $part >/dev/null 2>&1 & done
"""
AWAIT_PODS = (
    "curl -s --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:2379 127.0.0.1:10259 >&2"
)

RUN_ETCD = "exec etcd --data-dir=/data --heartbeat-interval=10 --election-timeout=100"
OLD_ETCD, NEW_ETCD = f"{RUN_ETCD} # old", f"{RUN_ETCD} # new"
# busybox goes by its first argument, and the kernel names a process after its file.
OLD_SCHEDULER = f"exec -a busybox /links/{SCHEDULER} httpd -f -p 10259 -h /etc"
BROKEN = "exit 1"
LISTENS_AND_EXITS = "exec timeout 2 busybox nc -ll -p 2379 -e true"
ANSWERS_AND_EXITS = (
    f"(until grep -q 'etcd answered' {JOURNAL}; do sleep 0.1; done; kill -KILL $$) & {NEW_ETCD}"
)
STAYS = "etcd stays on its new minor"


@pytest.fixture
def node(tmp_path, node_root, binaries):
    node = Machine(tmp_path, [binaries("1.32.3"), node_root], "apt")
    node.put("/usr/bin/systemctl", SYSTEMCTL)
    node.put("/usr/bin/static-pod", KUBELET)
    node.put(path_of(ETCD), OLD_ETCD)
    node.put(path_of(SCHEDULER), OLD_SCHEDULER)
    node.sh(f"mkdir /links && ln -s /usr/bin/busybox /links/{SCHEDULER}")
    return node


def probe(port, path):
    return f"--server=http://127.0.0.1:{port}\nget\n--raw\n{path}\n"


async def lay_swap(node, etcd, keep_etcd=True, etcd_health="/health"):
    """The swap brings that etcd, and a scheduler that does not start."""
    texts = {ETCD: etcd, SCHEDULER: BROKEN}
    inputs = file_inputs(Write(path_of(part), text, "", "") for part, text in texts.items())
    inputs |= {
        "kubectl-folder": "/",
        "restart": " ".join(texts),
        "probes/old-etcd": probe(2379, "/health"),
        "probes/new-etcd": probe(2379, etcd_health),
        f"probes/old-{SCHEDULER}": probe(10259, "/passwd"),
        f"probes/new-{SCHEDULER}": probe(10259, "/passwd"),
    }
    if keep_etcd:
        inputs |= {"keep-etcd": "", "probes/etcd-version": probe(2379, "/version")}
    await node.lay_job(["other_pods", "static_pods", "swap"], inputs)


def manifests(node):
    return tuple(node.sh(f"cat {path_of(part)}") for part in (ETCD, SCHEDULER))


@pytest.mark.parametrize(
    ("keep_etcd", "etcd"), [(True, NEW_ETCD), (False, OLD_ETCD)], ids=["new minor", "same minor"]
)
async def test_a_rollback_keeps_a_healthy_etcd_only_if_its_minor_is_new(node, keep_etcd, etcd):
    await lay_swap(node, NEW_ETCD, keep_etcd)
    end, report = node.run_job(BOOT + AWAIT_PODS)
    assert (end, manifests(node)) == ("old", (etcd, OLD_SCHEDULER)), report
    assert f"{SCHEDULER} keeps exiting" in report
    assert (STAYS in report) == keep_etcd


@pytest.mark.parametrize("flag", ["--no-such-flag", "--snapshot-count=many", "--enable-pprof=x"])
async def test_the_report_names_a_refused_flag_and_not_only_the_usage(node, flag):
    logs = "/var/log/pods/kube-system_etcd-cp1_aa/etcd"
    node.sh(f"mkdir -p {logs}")
    await lay_swap(node, f"etcd {flag} 2>&1 | sed 's/^/TIME stderr F /' >{logs}/0.log")
    end, report = node.run_job(BOOT + AWAIT_PODS)
    assert end == "old", report
    assert flag.partition("=")[0][1:] in report.splitlines()[1]


async def test_a_new_minor_that_listens_but_never_answers_is_taken_back(node):
    await lay_swap(node, LISTENS_AND_EXITS)
    end, report = node.run_job(BOOT + AWAIT_PODS)
    assert (end, manifests(node)) == ("old", (OLD_ETCD, OLD_SCHEDULER)), report
    assert ("etcd keeps exiting" in report, STAYS in report) == (True, False)


async def test_a_new_minor_that_has_answered_stays_though_it_was_never_healthy(node):
    await lay_swap(node, ANSWERS_AND_EXITS, etcd_health="/no-such-path")
    end, report = node.run_job(BOOT + AWAIT_PODS)
    assert (end, manifests(node)) == ("stuck", (ANSWERS_AND_EXITS, OLD_SCHEDULER)), report
    assert STAYS in report


async def test_the_new_minor_stays_when_the_power_fails_during_the_rollback(node):
    await lay_swap(node, NEW_ETCD)
    taken_out = f"grep -q 'rolling back' {JOURNAL} && [ ! -e {path_of(ETCD)} ]"
    power_cut = f"(until {taken_out}; do sleep 0.1; done; kill -KILL $(cat /job.pid)) &"
    assert node.run_job(f"{BOOT}{AWAIT_PODS}\n{power_cut}")[0] == f"stopping {ETCD} {SCHEDULER}"
    end, report = node.run_job(BOOT)
    assert (end, manifests(node)) == ("old", (NEW_ETCD, OLD_SCHEDULER)), report


async def test_a_pod_that_the_kubelet_holds_back_has_not_failed(node):
    inputs = file_inputs([Write(path_of(SCHEDULER), OLD_SCHEDULER, "", "")])
    inputs |= {f"probes/{goal}-{SCHEDULER}": probe(10259, "/passwd") for goal in ("old", "new")}
    inputs |= {"kubectl-folder": "/", "restart": SCHEDULER}
    await node.lay_job(["other_pods", "static_pods", "swap"], inputs)
    awaited = f"until grep -q 'awaiting {SCHEDULER}' {JOURNAL}; do sleep 0.1; done"
    beside = f"""
    sed -i 's/^PATIENCE=240/PATIENCE=7/' run.sh
    ip link set lo up
    ({awaited}; sleep 9; exec static-pod {SCHEDULER}) >/dev/null 2>&1 &
    """
    assert node.run_job(beside)[0] == "new"
