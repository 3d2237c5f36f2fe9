"""`kubehop certs`."""

import os
from functools import partial
from pathlib import Path

from cyclopts import App

from kubehop import yamlio
from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.idle_hooks import require_hooks_in_change
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, BACKS_UP, NODE_HOOKS, NODES, OUTAGE, RESTARTS, uses
from kubehop.engine.approval import require_unblocked
from kubehop.engine.converge import Approve, Outcome, carry_out, plan_at_rest
from kubehop.engine.goal import Planned
from kubehop.errors import InputError, KubehopError, PartialError, RefusedError
from kubehop.files.saved import write_whole
from kubehop.goals.certs.admin_login import HEADING, admin_kubeconfig
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.kube.connection.kubeconfig import default_files
from kubehop.model.planning import checks
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.outage.cluster import find_outage
from kubehop.queries.certificates import list_certificates
from kubehop.report.settings import certificate_lines, change_plan_lines
from kubehop.report.terminal import Line

app = App(name="certs", help="List and renew certificates.")


@app.command
@uses(NODES, OUTAGE)
def status(*, options: Options = DEFAULTS) -> None:
    """List every certificate on every node with its expiry, the served ones included.

    Example: `kubehop certs status`

    Example: `kubehop certs status -o json`
    """
    run = Invocation(options)
    certificates, unread = run.on_cluster(list_certificates)
    run.report({"certificates": certificates}, certificate_lines(certificates))
    if unread:
        raise RefusedError("\n".join(unread))


@app.command
@uses(NODES, OUTAGE, APPROVED, BACKS_UP, RESTARTS, {"binaries"}, acts=True, accepts=NODE_HOOKS)
def renew(
    *, write_kubeconfig: Path | None = None, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Renew the control plane's certificates, and restart it one node at a time.

    It also works once they have expired. If it stops, the same command finishes.

    Example: `kubehop certs renew`

    Example: `kubehop certs renew --control-plane cp1 --write-kubeconfig new.conf`

    Example: `kubehop certs renew --lb-hook ./balancer.sh --until 04:00`

    Parameters
    ----------
    write_kubeconfig
        Afterwards, save a fresh kubeconfig of an administrator in this new file.
    """
    run = Invocation(options)
    converging, goal = Converging(run, review), RenewCertificates(run.waivers)
    if write_kubeconfig:
        _require_free(write_kubeconfig, run.options.kubeconfig)

    def describe(planned: Planned) -> list[Line]:
        require_hooks_in_change(run.flags, planned.plan)
        return change_plan_lines(planned.plan)

    async def renew_and_write(
        path: Path, access: Access, approve: Approve[Planned]
    ) -> Outcome[Planned]:
        try:
            planned = await plan_at_rest(access, goal, converging.limits)
            require_unblocked(planned.plan.findings)
        except RefusedError as error:
            # Whatever blocks the renewal, mending it takes a login.
            if not await find_outage(access.api):
                await _write_kubeconfig(access, path)
                error.args = (
                    f"{error}\nNothing is renewed, but {path} has a kubeconfig that works.",
                )
            raise
        if not await approve(planned):
            raise RefusedError("The plan was not approved.")
        outcome = await carry_out(access, goal, planned, converging.limits, run.interrupt)
        try:
            await _write_kubeconfig(access, path)
        except KubehopError as error:
            raise PartialError(f"The certificates are renewed. {error}") from None
        return outcome

    driver = partial(renew_and_write, write_kubeconfig) if write_kubeconfig else None
    return converging.reach(goal, describe, partial(_conclusion, write_kubeconfig), driver=driver)


async def _write_kubeconfig(access: Access, path: Path) -> None:
    write_whole(path, (await admin_kubeconfig(access)).encode())


def _require_free(path: Path, in_use: Path | None) -> None:
    """Refuse the operator's own kubeconfig, and any other file but one from an earlier run."""
    if any(
        path.resolve() == each.resolve() for each in (*default_files(), *filter(None, [in_use]))
    ):
        raise InputError(f"kubehop never writes your own kubeconfig, {path}. Name a new file.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is no folder that can be written. Name another file.")
    if path.exists() and not (path.is_file() and yamlio.read_text(path).startswith(HEADING)):
        raise InputError(f"{path} exists already. Name a new file for --write-kubeconfig.")


def _conclusion(kubeconfig: Path | None, planned: Planned) -> list[Line]:
    lines: list[Line] = [
        f"Renewed. A fresh kubeconfig of an administrator is in {kubeconfig}."
        if kubeconfig
        else "Renewed. A copy of admin.conf that you keep elsewhere is still the old one."
    ]
    gaps = (checks.NODE_UNREADABLE, checks.NODE_NOT_READY, checks.EXTERNAL_CA)
    if nodes := sorted({each.subject for each in planned.plan.findings if each.is_from(*gaps)}):
        lines.append(f"Some certificates on {listed(nodes)} were NOT renewed. See the findings.")
    return lines
