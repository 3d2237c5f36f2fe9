"""Boot a twin, run the operator's request on it, and compare."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from kubehop.files.backup_folder import SNAPSHOT
from kubehop.files.saved import load_plan
from kubehop.lab.build import programs
from kubehop.lab.cluster import Lab
from kubehop.lab.exercise.probe import Probe
from kubehop.lab.files import write
from kubehop.lab.site import Site
from kubehop.lab.twin.blueprint import blueprint
from kubehop.lab.twin.replicate import HELD, resemble, survival
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.model.rehearsal import Attempt, Gap, Rehearsal
from kubehop.model.version import Version
from kubehop.plan.edits.find import edit_id
from kubehop.plan.redacted import redacted

# These would judge this machine's kernel.
_WAIVED = ("SystemVerification", checks.CGROUP_V1.name)


@dataclass(frozen=True)
class Wishes:
    mirror: str
    """For releases that conda-forge lacks."""
    keep: bool = False
    restore: bool = False


def rehearse(
    snapshot: Snapshot, plan: Plan, wishes: Wishes, say: Callable[[str], None]
) -> Rehearsal:
    """Try the plan's request on a twin. The snapshot is redacted first, so no secret reaches it."""
    snapshot = redacted(snapshot)
    design = blueprint(snapshot, plan, Site.LAB if wishes.keep else Site.TWIN)
    spec, gaps = design.spec, design.gaps
    say(f"Booting a twin at {spec.version}: {', '.join(spec.nodes)}. This takes some minutes.")
    for version in spec.versions:
        programs.provide(version, wishes.mirror)
    with ExitStack() as stack:
        twin = Lab.up(spec) if wishes.keep else stack.enter_context(Lab.up(spec))
        say("Giving it the cluster's hand edits, kubelets and addons.")
        copied = resemble(twin, design, snapshot, plan)
        options = [*_options(plan.request), *_patches(twin, snapshot.patches)]
        target = str(plan.request.target)
        attempts = [_attempt(twin, say, "upgrade apply", target, "--out=plan", *options)]
        own = load_plan(twin.folder / "plan") if (twin.folder / "plan").exists() else None
        carried = [c for c in copied if edit_id(c.target, c.edit) not in plan.request.drop_edits]
        fates = {} if attempts[0].exit_code else survival(twin, carried)
        backups = sorted(twin.folder.glob(f"kubehop-backups/*/{SNAPSHOT}"))
        if wishes.restore and backups:
            attempts.append(_attempt(twin, say, "backup restore", str(backups[0].parent)))
        elif wishes.restore:
            gaps += (Gap("the restore", "The twin's upgrade took no etcd snapshot."),)
    wanted, tried = _changes(plan), _changes(own) if own else {}
    return Rehearsal(
        Version.parse(spec.version),
        plan.request.target,
        {name: model.name for name, model in design.models.items()},
        tuple(attempts),
        kept=tuple(name for name, kept in fates.items() if kept),
        lost=tuple(name for name, kept in fates.items() if not kept),
        changes=len(wanted),
        unrehearsed=tuple(name for place, name in wanted.items() if place not in tried),
        gaps=gaps,
        blockers=tuple(plan.blockers),
    )


def _options(request: Request) -> Iterator[str]:
    """Spell a request as options. Hooks and gates are left out: they act on the real cluster."""
    yield from (f"--workers={request.workers}", f"--selector=!{HELD}")
    yield from (f"--via={version}" for version in request.via)
    yield from (f"--skip-phases={skip.phase}" for skip in request.skips)
    yield from (f"--only-phases={phase}" for phase in request.only)
    yield from (f"--drop-edit={ident}" for ident in request.drop_edits)
    yield from (f"--waive={check}" for check in (*request.waivers, *_WAIVED))
    yield from (f"--addon={name}={state}" for name, state in request.addons.items())
    if request.drain_patches:
        yield "--drain-patches"


def _patches(twin: Lab, patches: Mapping[str, str]) -> list[str]:
    for name, text in patches.items():
        write(twin.folder / "patches" / name.replace("/", "_"), text)
    return ["--patches=patches"] if patches else []


def _command(twin: Lab, *words: str) -> list[str]:
    """Build a kubehop command for the twin. It neither names nor reaches the real cluster."""
    reach = (f"--ssh-config={twin.ssh_config}", f"--binaries={twin.binaries_url}")
    return [sys.executable, "-m", "kubehop", *words, *reach]


def _attempt(twin: Lab, say: Callable[[str], None], command: str, *words: str) -> Attempt:
    say(f"On the twin, and in its own folder: kubehop {command}")
    argv = twin.command(*_command(twin, *command.split(), *words, "--yes"))
    error: list[str] = []
    with Probe(twin) as probe:
        began = time.monotonic()
        with subprocess.Popen(
            argv,
            env=twin.env,
            cwd=twin.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            for line in process.stderr or ():
                if error or line.startswith("kubehop: "):
                    error.append(line)
                else:
                    say(line.rstrip("\n"))
        seconds = round(time.monotonic() - began, 1)
    reads = probe.result
    message = "".join(error).strip()
    return Attempt(command, process.returncode, message, seconds, reads.total, reads.failed)


def _changes(plan: Plan) -> dict[object, str]:
    """Name each change of a plan, keyed by path. A label differs where the pod has a sidecar."""
    return {
        (hop.version, diff.target, change.path): f"{diff.target} {change.label} at {hop.version}"
        for hop in plan.hops
        for diff in hop.diffs
        for change in diff.changes
    }
