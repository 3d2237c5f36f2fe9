"""`kubehop certs`."""

from cyclopts import App

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.idle_hooks import require_hooks_in_change
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, BACKS_UP, NODE_HOOKS, NODES, RESTARTS, uses
from kubehop.engine.goal import Planned
from kubehop.errors import RefusedError
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.model.planning import checks
from kubehop.model.text import listed
from kubehop.queries.certificates import list_certificates
from kubehop.report.settings import certificate_lines, change_plan_lines
from kubehop.report.terminal import Line

app = App(name="certs", help="List and renew certificates.")


@app.command
@uses(NODES)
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
@uses(NODES, APPROVED, BACKS_UP, RESTARTS, {"binaries"}, acts=True, accepts=NODE_HOOKS)
def renew(*, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Renew the control plane's certificates, and restart it one node at a time.

    If it stops for any reason, the same command goes on with the nodes that are left.

    Example: `kubehop certs renew`

    Example: `kubehop certs renew --preview`

    Example: `kubehop certs renew --lb-hook ./balancer.sh --until 04:00`
    """
    run = Invocation(options)
    converging = Converging(run, review)

    def describe(planned: Planned) -> list[Line]:
        require_hooks_in_change(run.flags, planned.plan)
        return change_plan_lines(planned.plan)

    return converging.reach(RenewCertificates(run.waivers), describe, _conclusion)


def _conclusion(planned: Planned) -> list[Line]:
    lines: list[Line] = [
        "Renewed. A copy of admin.conf that you keep elsewhere is still the old one."
    ]
    gaps = (checks.NODE_UNREADABLE, checks.NODE_NOT_READY, checks.EXTERNAL_CA)
    if nodes := sorted({each.subject for each in planned.plan.findings if each.is_from(*gaps)}):
        lines.append(f"Some certificates on {listed(nodes)} were NOT renewed. See the findings.")
    return lines
