"""kubehop against kubeadm's documented procedure with no pauses, each on a fresh lab of 3 + 2.

Run as root: make bench
"""

import argparse
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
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
HOOK = Path(__file__).parents[1] / "examples/haproxy/hook.py"
# Each phase starts at the first line of progress that matches, once the one before has started.
PHASES = (
    ("planning", ""),
    ("staging", r": staging "),
    ("backup", r"backup: "),
    ("static pods", r"cp\d: "),
    ("kubeadm and addons", r"mirror pod|to lead|running kubeadm"),
    ("control-plane kubelets", r"cp\d: (draining|handing|stopping|waiting for kubelet)"),
    ("workers", r"w\d: "),
    ("final check", r"reading the cluster"),
)


class Outcome(NamedTuple):
    seconds: float
    reads: ProbeResult
    fewest_replicas: int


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


def by_kubehop(options: Sequence[str], lab: Lab) -> None:
    command = lab.command(
        *(sys.executable, "-m", "kubehop", "upgrade", "apply", TARGET, "--yes"),
        *("--ssh-config", lab.ssh_config, "--binaries", lab.binaries_url),
        *("--backup-dir", lab.folder / "backups", "--waive", "SystemVerification", *options),
    )
    began, lines = time.monotonic(), []
    with subprocess.Popen(
        command, env=lab.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr:
            lines.append((time.monotonic() - began, line))
            print(line, end="", flush=True)
    if process.returncode:
        sys.exit(f"kubehop ended with exit code {process.returncode}. Its message is above.")
    print("kubehop's time by phase:")
    for name, seconds in by_phase(lines, time.monotonic() - began).items():
        print(f"  {name:<24} {seconds:6.1f} s")


def by_phase(lines: Iterable[tuple[float, str]], end: float) -> dict[str, float]:
    starts = [0.0]
    for moment, line in lines:
        if len(starts) < len(PHASES) and re.search(PHASES[len(starts)][1], line):
            starts.append(moment)
    spans = zip(PHASES, starts, [*starts[1:], end], strict=False)
    return {name: stop - start for (name, _), start, stop in spans}


def measure(title: str, upgrade: Callable[[Lab], None]) -> Outcome:
    print(f"Booting a lab for {title}.", flush=True)
    with Lab.up(Spec(START, upgrade_to=[TARGET])) as lab:
        workload.deploy(lab)
        with workload.BudgetWatch(lab) as budget, Probe(lab) as probe:
            began, began_at = time.monotonic(), time.time()
            upgrade(lab)
            wait_until_ready(lab, lab.nodes)
            seconds = time.monotonic() - began
        wait_for(partial(lagging_kubelet, lab), seconds=60)
    reads = probe.result
    for failure in reads.failures:
        print(f"  the read at {failure.at - began_at:.1f} s failed: {failure.error}")
    print(
        f"{title}: {seconds:.0f} s; {reads.failed} of {reads.total:,} reads failed; the slowest "
        f"took {reads.slowest:.2f} s; fewest ready replicas {budget.fewest} ({budget.gaps} gaps)",
        flush=True,
    )
    return Outcome(seconds, reads, budget.fewest)


def lagging_kubelet(lab: Lab) -> str | None:
    versions = "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"
    found = set(lab.run("kubectl", "get", "nodes", "-o", versions).stdout.split())
    return None if found == {f"v{TARGET}"} else f"every kubelet to report {TARGET}"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kubehop.")
    parser.add_argument("--only", choices=("kubehop", "kubeadm"), help="run one side")
    parser.add_argument("--hook", action="store_true", help="give kubehop the haproxy hook")
    asked, options = parser.parse_known_args()
    if asked.hook:
        hook = (sys.executable, HOOK, Site.LAB.folder / "haproxy.sock", "kubernetes-api")
        options.append(f"--lb-hook={shlex.join(map(str, hook))}")
    sides = {"kubehop": partial(by_kubehop, options), "kubeadm": by_hand}
    found = {name: measure(name, way) for name, way in sides.items() if asked.only in (None, name)}
    limits = Limits()
    if ours := found.get("kubehop"):
        if theirs := found.get("kubeadm"):
            limits.at_most("time, as a share of kubeadm's", ours.seconds / theirs.seconds, 0.45)
        failed = 1000 * ours.reads.failed / ours.reads.total
        limits.at_most("failed reads in 1,000", failed, 0 if asked.hook else 1)
        limits.at_most("slowest read, s", ours.reads.slowest, 2)
        short = max(0, workload.MIN_AVAILABLE - ours.fewest_replicas)
        limits.at_most("replicas short of the budget", short, 0)
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
