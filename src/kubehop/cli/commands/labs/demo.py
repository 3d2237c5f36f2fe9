"""`kubehop demo`: upgrade a hand-edited lab cluster while its API is being read."""

import asyncio
import subprocess
import sys
import time
from importlib.resources import as_file, files
from tempfile import TemporaryDirectory

from kubehop.errors import PartialError
from kubehop.files.saved import load_snapshot
from kubehop.goals.upgrade.planning import plan_offline
from kubehop.lab import prerequisites
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request
from kubehop.model.version import Version
from kubehop.report.plan import plan_lines
from kubehop.report.summary import summary_lines
from kubehop.report.terminal import heading, paragraph, show, table

START, TARGET = "1.31.4", "1.32.3"


def demo() -> None:
    """Boot a lab, edit it by hand, upgrade it under a request probe, and take it down.

    It takes about six minutes. Where the lab cannot boot, it shows a recorded plan.

    Example: `kubehop demo`
    """
    if obstacles := prerequisites.obstacles():
        for sentence in ("This machine cannot host the lab.", *obstacles):
            show(paragraph(sentence, indent=0))
        _show_recorded()
    else:
        _upgrade_a_lab()


def _show_recorded() -> None:
    with as_file(files("kubehop.lab") / f"example-{START}.json") as path:
        request = Request(Version.parse(TARGET), waivers=("SystemVerification",))
        plan = asyncio.run(plan_offline(load_snapshot(path), request))
    show([*heading("RECORDED: the plan for a snapshot of a lab cluster. Nothing was run."), ""])
    show([*plan_lines(plan), *summary_lines(plan, Limits())])


def _upgrade_a_lab() -> None:
    from kubehop.lab.cluster import Lab, Spec
    from kubehop.lab.exercise import hand_edits, workload
    from kubehop.lab.exercise.probe import Probe

    show([f"Booting three control-plane nodes and two workers at {START}."])
    with Lab.up(Spec(START, upgrade_to=[TARGET])) as lab, TemporaryDirectory() as folder:
        show(["Editing it by hand, and starting a workload under a disruption budget."])
        hand_edits.make(lab)
        workload.deploy(lab)
        command = lab.command(
            *(sys.executable, "-m", "kubehop", "upgrade", "apply", TARGET, "--yes"),
            *("--ssh-config", lab.ssh_config, "--binaries", lab.binaries_url),
            *("--waive", "SystemVerification"),  # The lab's nodes share this machine's kernel.
        )
        show([*heading(f"$ kubehop upgrade apply {TARGET}"), ""])
        with Probe(lab) as probe, workload.BudgetWatch(lab) as budget:
            started = time.monotonic()
            code = subprocess.run(command, env=lab.env, cwd=folder, check=False).returncode
            seconds = time.monotonic() - started
        if code:
            raise PartialError(f"The upgrade ended with exit code {code}. Its message is above.")
        edits = hand_edits.in_effect(lab)
    result = probe.result
    rows = [
        ("time", f"{seconds:.0f} s"),
        ("failed API requests", f"{result.failed} of {result.total:,}"),
        ("slowest request", f"{result.slowest:.2f} s"),
        ("fewest replicas", f"{budget.fewest}, with a budget of {workload.MIN_AVAILABLE}"),
    ]
    show([*heading("Measured"), *table(rows, indent=2), *heading("Hand edits afterwards")])
    show(table([(name, "kept" if kept else "LOST") for name, kept in edits.items()], indent=2))
    if not all(edits.values()):
        raise PartialError("A hand edit was lost. Please report this.")
