"""`kubehop upgrade route` and `phases`, which can do without a cluster and start quickly."""

from pathlib import Path

from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import API, EDITS, OUTPUT, ROUTE, uses
from kubehop.errors import InputError
from kubehop.kube.node_list import read_nodes
from kubehop.plan.phases import TREE
from kubehop.plan.upgrade.hop_targets import hold_where_legal
from kubehop.report.plan import route_lines
from kubehop.report.terminal import show, table
from kubehop.skew.route import route as route_to


@uses(API, ROUTE, {"cluster"}, accepts=EDITS)  # No patch or edit changes a route.
def route(version: str, /, *, nodes: Path | None = None, options: Options = DEFAULTS) -> None:
    """Show the hops and worker rolls, by the API alone.

    Example: `kubehop upgrade route 1.34`

    Example: `kubehop upgrade route 1.34 --workers minimal`

    Example: `kubehop upgrade route 1.34 --nodes nodes.json`

    Parameters
    ----------
    version
        The target, such as 1.34.3 or 1.34.
    nodes
        Work offline, from what `kubectl get nodes -o json` printed.
    """
    run = Invocation(options)
    request = run.request(version)
    if nodes:
        if request.selector or request.pools:
            raise InputError("--nodes does not work with --selector or pools. Leave one out.")
        listed = read_nodes(nodes)
        planned_route = route_to(
            listed.versions, request.target, via=request.via, workers=request.workers
        )
        planned_route = hold_where_legal(planned_route, listed.versions, listed.windows)
        show(["Each API server is taken to match its node's kubelet."], error=True)
    else:
        from kubehop.queries.route import route_from_api

        planned_route = run.on_cluster(lambda access: route_from_api(access.api, request))
    run.report(planned_route, route_lines(planned_route) or ["Nothing to do."])


@uses(OUTPUT)
def phases(*, options: Options = DEFAULTS) -> None:
    """List the phases that --skip-phases and --only-phases take.

    Example: `kubehop upgrade phases -o json`
    """
    rows = [(("  " if "/" in each.name else "") + each.name, each.help) for each in TREE]
    Invocation(options).report([{"name": p.name, "help": p.help} for p in TREE], table(rows))
