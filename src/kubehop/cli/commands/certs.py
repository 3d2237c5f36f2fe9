"""`kubehop certs`."""

from cyclopts import App

from kubehop.cli.invocation import Invocation
from kubehop.cli.options.idle_hooks import require_hooks_in_change
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, NODE_HOOKS, NODES, RESTARTS, uses
from kubehop.errors import RefusedError
from kubehop.goals.certs.goal import list_certificates, renew_certificates
from kubehop.model.planning.plan import Plan
from kubehop.report.settings import certificate_lines, change_plan_lines
from kubehop.report.summary import summary_lines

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
@uses(NODES, APPROVED, RESTARTS, {"binaries"}, acts=True, accepts=NODE_HOOKS)
def renew(*, options: Options = DEFAULTS) -> None:
    """Renew the control plane's certificates, and restart it one node at a time.

    Example: `kubehop certs renew`

    Example: `kubehop certs renew --yes`

    Example: `kubehop certs renew --lb-hook ./balancer.sh --until 04:00`
    """
    run = Invocation(options)
    waivers, limits = run.waivers, run.limits

    async def approve(plan: Plan) -> bool:
        require_hooks_in_change(run.flags, plan)
        lines = [*change_plan_lines(plan), *summary_lines([plan], limits)]
        return run.approves(lines, ask=True)

    plan = run.on_cluster(
        lambda access: renew_certificates(access, waivers, limits, approve, run.interrupt)
    )
    run.report(
        plan, ["Renewed. A copy of admin.conf that you keep elsewhere is still the old one."]
    )
