"""`kubehop etcd`."""

from cyclopts import App

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, NODES, RESTARTS, uses
from kubehop.goals.defrag.goal import Defragment
from kubehop.report.settings import change_plan_lines

app = App(name="etcd", help="Maintain the cluster's etcd.")


@app.command
@uses(NODES, APPROVED, RESTARTS, acts=True)
def defrag(*, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Shrink etcd's database: after a snapshot, one member at a time, the leader last.

    If it stops for any reason, the same command goes on with the members that are left.

    Example: `kubehop etcd defrag --preview`

    Example: `kubehop etcd defrag`

    Example: `kubehop etcd defrag --yes --window 'Sun 02:00-04:00 Europe/Berlin'`
    """
    run = Invocation(options)
    return Converging(run, review).reach(
        Defragment(run.waivers),
        describe=lambda planned: change_plan_lines(planned.plan),
        conclude=lambda _: ["etcd is defragmented. `kubehop status` shows its size."],
    )
