"""`kubehop certs`."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cyclopts import App

from kubehop.checks.hosts.certificates import check_authorities
from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.kubeconfig_file import require_free, write_kubeconfig_to
from kubehop.cli.options.idle_hooks import require_hooks_in_change
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, BACKS_UP, NODE_HOOKS, NODES, OUTAGE, RESTARTS, uses
from kubehop.engine.approval import require_unblocked
from kubehop.engine.converge import Approve, Outcome, carry_out, plan_at_rest
from kubehop.engine.goal import Planned
from kubehop.errors import KubehopError, PartialError, RefusedError
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.model.planning import checks
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.outage.cluster import find_outage
from kubehop.queries.certificates import list_certificates
from kubehop.report.plan import finding_lines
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
    findings = list(check_authorities(certificates, datetime.now(UTC)))
    lines = [*certificate_lines(certificates), *finding_lines(findings)]
    run.report({"certificates": certificates, "findings": findings}, lines)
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
        require_free(write_kubeconfig, run.options.kubeconfig)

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
                await write_kubeconfig_to(path, access)
                error.args = (
                    f"{error}\nNothing is renewed, but {path} has a kubeconfig that works.",
                )
            raise
        if not await approve(planned):
            raise RefusedError("The plan was not approved.")
        outcome = await carry_out(access, goal, planned, converging.limits, run.interrupt)
        try:
            await write_kubeconfig_to(path, access)
        except KubehopError as error:
            raise PartialError(f"The certificates are renewed. {error}") from None
        return outcome

    driver = partial(renew_and_write, write_kubeconfig) if write_kubeconfig else None
    return converging.reach(goal, describe, partial(_conclusion, write_kubeconfig), driver=driver)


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
