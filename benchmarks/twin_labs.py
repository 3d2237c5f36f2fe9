"""kubehop against kubeadm's documented procedure with no pauses, each on a fresh lab of 3 + 2.

Run as root: make bench, or make bench AGAINST=75ead73 ROUNDS=3 for an earlier commit in its place.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.limits import Limits
from kubehop.lab.bootstrap import install, wait_until_ready
from kubehop.lab.cluster import Lab, Spec
from kubehop.lab.exercise import workload
from kubehop.lab.exercise.probe import Probe
from kubehop.lab.exercise.prober import ProbeResult
from kubehop.lab.shell import wait_for
from kubehop.lab.site import Site

START, TARGET = "1.31.4", "1.32.3"
REPOSITORY = Path(__file__).parents[1]
HOOK = REPOSITORY / "examples/haproxy/hook.py"


class Outcome(NamedTuple):
    seconds: float
    reads: ProbeResult
    fewest_replicas: int
    busy: float
    """Processor seconds of the whole machine, so of the nodes and the probe too."""


def by_hand(lab: Lab) -> None:
    for node in lab.nodes:
        upgrade_node(lab, node)
        print(f"  {node} is done", flush=True)


def upgrade_node(lab: Lab, node: str) -> None:
    verb = f"apply v{TARGET} --yes" if node == lab.nodes[0] else "node"
    install(lab, node, TARGET, "kubeadm")
    lab.ssh(node, f"kubeadm upgrade {verb} --ignore-preflight-errors=SystemVerification")
    insist(lab, "drain", node, "--ignore-daemonsets", "--timeout=300s")
    install(lab, node, TARGET, "kubelet", "kubectl")
    lab.ssh(node, "systemctl daemon-reload && systemctl restart kubelet")
    insist(lab, "uncordon", node)


def insist(lab: Lab, *words: str) -> None:
    """A new kubelet restarts its node's API server, which may drop a request."""
    wait_for(lambda: words[0] if lab.run("kubectl", *words).returncode else None, seconds=300)


@contextmanager
def installed(commit: str) -> Iterator[str]:
    """Yield a Python that has that commit of kubehop, with the libraries that it had pinned."""
    with TemporaryDirectory() as folder:
        tree, python = f"{folder}/tree", f"{folder}/venv/bin/python"
        for command in (
            ("git", "clone", "--quiet", "--no-checkout", REPOSITORY, tree),
            ("git", "-C", tree, "checkout", "--quiet", "--detach", commit),
            (sys.executable, "-m", "venv", f"{folder}/venv"),
            (python, "-m", "pip", "install", "--quiet", "-c", f"{tree}/constraints.txt", tree),
        ):
            subprocess.run(command, check=True)
        yield python


def busy_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def by_kubehop(options: Sequence[str], lab: Lab, python: str = sys.executable) -> None:
    isolated = () if python == sys.executable else ("-I",)  # PYTHONPATH must not lead it here.
    command = lab.command(
        *(python, *isolated, "-m", "kubehop", "upgrade", "apply", TARGET, "--yes"),
        *(() if "--transport=pod" in options else ("--ssh-config", lab.ssh_config)),
        *("--binaries", lab.binaries_url),
        *("--backup-dir", lab.folder / "backups", "--waive", "SystemVerification", *options),
    )
    began = time.time()
    with subprocess.Popen(command, env=lab.env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    ended = time.time()
    if code := os.waitstatus_to_exitcode(status):
        sys.exit(f"kubehop ended with exit code {code}. Its message is above.")
    log = max((lab.folder / "backups").glob("*.log"))
    own = usage.ru_utime + usage.ru_stime
    print(f"kubehop's own processes took {own:.0f} processor seconds. Its time by phase:")
    for name, seconds in by_phase(log.read_text().splitlines(), began, ended).items():
        print(f"  {name:<24} {seconds:6.1f} s")


def by_phase(log: Iterable[str], began: float, ended: float) -> dict[str, float]:
    """Add up the seconds of each phase in a run's log. A phase lasts until another has an event."""
    seconds: defaultdict[str, float] = defaultdict(float)
    phase, since = "planning", began
    for entry in map(json.loads, log):
        if entry.get("phase"):
            moment = datetime.fromisoformat(entry["time"]).timestamp()
            seconds[phase] += moment - since
            phase, since = entry["phase"], moment
    seconds[phase] += ended - since
    return dict(seconds)


def measure(
    title: str,
    upgrade: Callable[[Lab], None],
    around: Callable[[Lab], AbstractContextManager[object]] = nullcontext,
) -> Outcome:
    print(f"Booting a lab for {title}.", flush=True)
    with Lab.up(Spec(START, upgrade_to=[TARGET])) as lab:
        workload.deploy(lab)
        with around(lab), workload.BudgetWatch(lab) as budget, Probe(lab) as probe:
            began, began_at, was_busy = time.monotonic(), time.time(), busy_seconds()
            upgrade(lab)
            wait_until_ready(lab, lab.nodes)
            seconds, busy = time.monotonic() - began, busy_seconds() - was_busy
        wait_for(partial(lagging_kubelet, lab), seconds=60)
    reads = probe.result
    for failure in reads.failures:
        print(f"  the read at {failure.at - began_at:.1f} s failed: {failure.error}")
    print(
        f"{title}: {seconds:.0f} s, and {busy:.0f} processor seconds; {reads.failed} of "
        f"{reads.total:,} reads failed; the slowest took {reads.slowest:.2f} s; fewest ready "
        f"replicas {budget.fewest} ({budget.gaps} gaps)",
        flush=True,
    )
    return Outcome(seconds, reads, budget.fewest, busy)


def lagging_kubelet(lab: Lab) -> str | None:
    versions = "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"
    reported = set(lab.run("kubectl", "get", "nodes", "-o", versions).stdout.split())
    return None if reported == {f"v{TARGET}"} else f"every kubelet to report {TARGET}"


def judge(limits: Limits, ours: Outcome, has_hook: bool) -> None:
    failed = 1000 * ours.reads.failed / ours.reads.total
    limits.at_most("failed reads in 1,000", failed, 0 if has_hook else 1)
    limits.at_most("slowest read, s", ours.reads.slowest, 2)
    short = max(0, workload.MIN_AVAILABLE - ours.fewest_replicas)
    limits.at_most("replicas short of the budget", short, 0)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kubehop.")
    parser.add_argument("--only", choices=("kubehop", "kubeadm"), help="run one side")
    parser.add_argument("--hook", action="store_true", help="give kubehop the haproxy hook")
    parser.add_argument("--against", metavar="COMMIT", help="compare with it, and not with kubeadm")
    parser.add_argument("--rounds", type=int, default=1, help="run each side so often, in turn")
    asked, options = parser.parse_known_args()
    if asked.hook:
        hook = (sys.executable, HOOK, Site.LAB.folder / "haproxy.sock", "kubernetes-api")
        options.append(f"--lb-hook={shlex.join(map(str, hook))}")
    limits, rival = Limits(), asked.against or "kubeadm"
    with installed(asked.against) if asked.against else nullcontext() as python:
        theirs = partial(by_kubehop, options, python=python) if python else by_hand
        sides = {"kubehop": partial(by_kubehop, options), rival: theirs}
        for _ in range(asked.rounds):
            results = {n: measure(n, way) for n, way in sides.items() if asked.only in (None, n)}
            if ours := results.get("kubehop"):
                judge(limits, ours, asked.hook)
            if ours and (other := results.get(rival)):
                share = ours.seconds / other.seconds
                limits.at_most(f"time, as a share of {rival}'s", share, 0.75 if python else 0.45)
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
