"""`kubehop nodes`."""

from dataclasses import replace

from cyclopts import App

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.upkeep import runtime_version, upkeep_of
from kubehop.cli.options.usage import APPROVED, BACKS_UP, NODES, RESTARTS, ROLLS, UPKEEP, uses
from kubehop.errors import InputError, RefusedError
from kubehop.goals.join.goal import JoinNode, PlannedJoin
from kubehop.goals.remove.goal import RemoveNode
from kubehop.goals.roll.goal import RollHosts
from kubehop.report.settings import change_plan_lines
from kubehop.report.terminal import Line

app = App(name="nodes", help="Patch, reboot, remove and join nodes.")
_ROLLS_HOSTS = (NODES, APPROVED, BACKS_UP, ROLLS, {"selector", "binaries"})


@app.command
@uses(*_ROLLS_HOSTS, UPKEEP, acts=True)
def roll(*, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Drain each node in turn, and run a command on it or reboot it.

    If it stops, the same command goes on with the nodes that are left.

    Example: `kubehop nodes roll --reboot`

    Example: `kubehop nodes roll --run 'apt-get -y upgrade' --reboot-if-needed`

    Example: `kubehop nodes roll --script patch.sh --selector pool=gpu`
    """
    return _roll(Invocation(options), review)


@app.command
@uses(*_ROLLS_HOSTS, UPKEEP - {"runtime"}, acts=True)
def runtime(version: str, /, *, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Move containerd on each node in turn. A node on which no pod then starts goes back.

    Example: `kubehop nodes runtime 2.1.4 --preview`

    Example: `kubehop nodes runtime 2.1.4 --runtime-archives ./releases`

    Parameters
    ----------
    version
        The whole version, such as 2.1.4.
    """
    run = Invocation(options)
    run.options = replace(run.options, runtime=str(runtime_version(version)))
    return _roll(run, review)


def _roll(run: Invocation, review: Review) -> int:
    if not (upkeep := upkeep_of(run.options, run.script)):
        raise InputError("Nothing to do. Pass --run, --script, --reboot or --reboot-if-needed.")
    converging = Converging(run, review)
    done = "Every selected node is done." if run.options.selector else "Every node is done."
    return converging.reach(
        RollHosts(upkeep, run.options.selector or "", run.waivers, converging.limits.backup),
        describe=lambda planned: change_plan_lines(planned.plan),
        conclude=lambda planned: [done] if planned.has_work else [],
    )


@app.command
@uses(NODES, APPROVED, BACKS_UP, RESTARTS, {"drain_timeout", "detach_timeout"}, acts=True)
def remove(name: str, /, *, review: Review = NO_REVIEW, options: Options = DEFAULTS) -> int:
    """Take a dead or living node out: drain it if possible, leave etcd, and delete the Node.

    If it stops for any reason, the same command finishes.

    Example: `kubehop nodes remove cp3 --preview`

    Example: `kubehop nodes remove cp3`

    Parameters
    ----------
    name
        A Node, or an etcd member that has no Node any more.
    """
    run = Invocation(options)
    converging = Converging(run, review)
    return converging.reach(
        RemoveNode(name, run.waivers, converging.limits.backup),
        describe=lambda planned: change_plan_lines(planned.plan),
        conclude=lambda _: [f"{name} is no longer part of the cluster."],
    )


@app.command
@uses(NODES, APPROVED, BACKS_UP, RESTARTS, {"binaries"}, acts=True)
def join(
    host: str, /, *, like: str, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Make a machine the peer of a node, with that node's role, versions, files and hand edits.

    The machine needs systemd and a container runtime. If it stops, the same command finishes.

    Example: `kubehop nodes join 10.0.0.14 --like cp1`

    Example: `kubehop nodes join w9.example.com --like w1 --preview`

    Parameters
    ----------
    host
        How SSH reaches the machine. Its own host name becomes the Node's.
    like
        The node to copy.
    """
    run = Invocation(options)
    if run.options.transport == "pod":
        raise RefusedError("A machine that is no node yet runs no pod. Pass --transport ssh.")
    converging = Converging(run, review)
    return converging.reach(
        JoinNode(host, like, run.waivers, converging.limits.backup),
        describe=lambda planned: change_plan_lines(planned.plan),
        conclude=_after_join,
    )


def _after_join(planned: PlannedJoin) -> list[Line]:
    name = planned.blueprint.candidate.name
    return [f"{name} is a node of the cluster. `kubehop drift` compares it with the others."]
