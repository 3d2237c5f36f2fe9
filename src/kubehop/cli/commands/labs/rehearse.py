"""`kubehop rehearse`."""

from pathlib import Path

from kubehop.cli.commands.upgrade import planned
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import EDITS, RENDERS, VERSION_CHANGE, uses
from kubehop.errors import InputError
from kubehop.host.mirror.client import DEFAULT
from kubehop.lab import prerequisites
from kubehop.lab.twin import rehearsal
from kubehop.report.rehearsal import rehearsal_lines
from kubehop.report.terminal import show


@uses(RENDERS, VERSION_CHANGE, EDITS, {"waive"}, acts=True)
def rehearse(
    version: str,
    /,
    *,
    restore: bool = False,
    keep_twin: bool = False,
    snapshot: Path | None = None,
    options: Options = DEFAULTS,
) -> int:
    """Try an upgrade on a throwaway twin. The cluster is only read. Exits 3 if it fails.

    Example: `kubehop rehearse 1.32.3`

    Example: `kubehop rehearse 1.32.3 --restore --keep-twin`

    Parameters
    ----------
    version
        The target, such as 1.32.3. 1.32 means its newest patch.
    restore
        Afterwards, restore the twin from the first backup of its upgrade.
    keep_twin
        Leave the twin running as the lab, for `kubehop lab run`.
    snapshot
        Work offline, from what `kubehop snapshot` saved.
    """
    run = Invocation(options)
    prerequisites.require()
    observed, plan = planned(run, version, snapshot)
    # Patches are applied whole, so they must be the operator's own and not the redacted ones.
    if observed.patches and not run.patches:
        raise InputError(f"{snapshot} was taken with patches. Pass the same --patches here.")
    wishes = rehearsal.Wishes(run.options.binaries or DEFAULT, keep_twin, restore)
    done = rehearsal.rehearse(observed, plan, wishes, lambda line: show([line], error=True))
    run.report(done, rehearsal_lines(done))
    return 0 if done.passed else 3
