"""`kubehop etcd`."""

from typing import Annotated

from cyclopts import App, Parameter

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, NODES, OUTAGE, RESTARTS, uses
from kubehop.engine.goal import Planned
from kubehop.errors import RefusedError
from kubehop.goals.defrag.goal import Defragment
from kubehop.goals.recover.goal import RecoverEtcd
from kubehop.report.settings import change_plan_lines
from kubehop.report.terminal import Line

app = App(name="etcd", help="Maintain the cluster's etcd.")


@app.command
@uses(NODES, OUTAGE, APPROVED, RESTARTS, acts=True)
def defrag(*, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Shrink etcd's database: after a snapshot, one member at a time, the leader last.

    It also mends an etcd that is full. If it stops, the same command finishes.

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


@app.command
@uses(NODES, OUTAGE, APPROVED, acts=True)
def recover(
    *,
    survivor: Annotated[str, Parameter(name="--from")],
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Regain a lost quorum: make one node's etcd member the only one, after a copy of its data.

    Example: `kubehop etcd recover --from cp1`

    Example: `kubehop etcd recover --from cp1 --control-plane 10.0.0.11 --preview`

    Parameters
    ----------
    survivor
        The control-plane node whose data is kept.
    """
    run = Invocation(options)
    if run.options.transport == "pod":
        raise RefusedError("Without quorum, no pod can start. Pass --transport ssh.")
    return Converging(run, review).reach(
        RecoverEtcd(survivor, run.waivers),
        describe=lambda planned: change_plan_lines(planned.plan),
        conclude=_after_recovery,
    )


def _after_recovery(_: Planned) -> list[Line]:
    return [
        "etcd runs with one member. For each lost node, run `kubehop nodes remove NAME`.",
        "Then grow the control plane again with `kubehop nodes join HOST --like NODE`.",
    ]
