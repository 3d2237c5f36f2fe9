"""After staging, ask the programs that the plan could not ask. Nothing has restarted yet."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from kubehop.checks.settings.verdicts import findings_of
from kubehop.checks.waivers import is_waived
from kubehop.errors import RefusedError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.dry_start import ContainerStart, DryStart
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Staging
from kubehop.observe.dry_starts import ask_programs, dry_starts
from kubehop.steps.context import Run
from kubehop.steps.preparation.stage import pull


async def ask_staged_programs(run: Run, snapshot: Snapshot, hops: Sequence[Hop]) -> list[Finding]:
    """Return the blockers, and warn of each program that still gives no verdict."""
    waiting = {(each.subject, each.hop) for each in snapshot.verdicts if each.outcome == "later"}
    if not waiting:
        return []
    run.access.working("", "trying the settings on the staged programs")
    starts = [each for each in dry_starts(snapshot, hops) if (each.subject, each.hop) in waiting]
    for start in starts:
        await _pull_addon(run, snapshot, start)
    downloads = [(each.subject, each.hop) for each in starts if _needs_binary(run, each)]
    verdicts = [
        replace(each, outcome="unasked") if each.outcome == "later" else each
        for each in await ask_programs(run.access, run.nodes, starts, downloads)
    ]
    findings = [each for each in findings_of(verdicts) if not is_waived(each, run.waives)]
    for warning in (each for each in findings if each.severity == "warning"):
        run.access.warn(warning.subject, warning.message)
    return [each for each in findings if each.severity == "blocker"]


def _needs_binary(run: Run, start: DryStart) -> bool:
    in_containerd = run.nodes[start.node].runtime.startswith("containerd")
    return not (isinstance(start, ContainerStart) and in_containerd)


async def _pull_addon(run: Run, snapshot: Snapshot, start: DryStart) -> None:
    """Pull CoreDNS on the node that tries a new Corefile. Its pods may all run elsewhere."""
    if isinstance(start, ContainerStart) and start.program == "coredns":
        with suppress(RefusedError):  # The verdict then says that the image is missing.
            staging = Staging(start.node, start.hop, (), (start.image,))
            await pull(run, staging, snapshot.cluster_configuration)
