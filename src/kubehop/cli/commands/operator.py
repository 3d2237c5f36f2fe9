"""`kubehop operator`."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import App

from kubehop import yamlio
from kubehop.cli.commands.declared import goal_of
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.limits import duration
from kubehop.cli.options.shared import DEFAULTS, Options, Switch
from kubehop.cli.options.usage import BACKS_UP, EDITS, LOGGED, RENDERS, ROLLS, VERSION_CHANGE, uses
from kubehop.errors import InputError
from kubehop.goals.reconcile.goal import Reconcile
from kubehop.observe.access import Access
from kubehop.operator.controller import Controller
from kubehop.operator.crd import definition
from kubehop.operator.spec import Spec
from kubehop.operator.supervision import one_round
from kubehop.releases.catalog import NEWEST
from kubehop.report.terminal import write

app = App(name="operator", help="Keep a cluster as its KubeadmCluster resource declares it.")

_IN_THE_SPEC = {"via", "workers"}
_FOR_PEOPLE = {"output", "show_secrets", "ask_sudo_password", "until"}


@app.command
def crd() -> None:
    """Print the CustomResourceDefinition of KubeadmCluster.

    Example: `kubehop operator crd`
    """
    write(yamlio.dump(definition()))


@app.command
@uses(
    (RENDERS | VERSION_CHANGE | EDITS | LOGGED | BACKS_UP | ROLLS) - _IN_THE_SPEC - _FOR_PEOPLE,
    {"waive"},
    acts=True,
)
def run(
    *,
    in_cluster: Switch = False,
    listen: str = "127.0.0.1:8080",
    interval: str = "10m",
    once: Switch = False,
    options: Options = DEFAULTS,
) -> None:
    """Watch the KubeadmCluster resource, plan for it, and run what is approved.

    It reaches the nodes through pods, unless you pass --transport ssh. Backups go to the
    control-plane nodes' disks, unless you pass --backup-dir.

    Example: `kubehop operator run`

    Example: `kubehop operator run --in-cluster --listen :8080 --backup-dir /backups`

    Parameters
    ----------
    in_cluster
        Use the service account of the pod that it runs in.
    listen
        The address for /healthz and /metrics.
    interval
        How often to look for changes in the cluster, and the longest wait between two tries.
    once
        Play one round and exit. The resource's status says how it went.
    """
    host, port = _address(listen)
    pause = timedelta(seconds=duration("--interval", interval) or 0)
    invocation = Invocation(options)
    invocation.options = replace(
        invocation.options, transport=invocation.options.transport or "pod"
    )
    _check(invocation, in_cluster)
    if once:
        with TemporaryDirectory(prefix="kubehop-round-") as scratch:
            joined = partial(goal_for, invocation, Path(scratch))
            work = partial(one_round, goal_for=joined, signalled=invocation.interrupt)
            with suppress(KeyboardInterrupt):
                invocation.on_cluster(work, in_cluster)
        return
    if not find_spec("prometheus_client"):
        raise InputError("The operator needs an extra. Run `pip install 'kubehop[operator]'`.")
    from kubehop.operator.metrics import serving

    async def serve(access: Access) -> None:
        controller = Controller(access, _play_round, pause)
        with serving(controller, host, port):
            await controller.run()

    with suppress(KeyboardInterrupt):  # A signal is the one way in which it ends.
        invocation.on_cluster(serve, in_cluster)


def _check(invocation: Invocation, in_cluster: bool) -> None:
    """Refuse a bad option now, and not once an upgrade is due."""
    options = invocation.options
    if in_cluster and (options.kubeconfig or options.context):
        raise InputError(
            "--in-cluster and --kubeconfig or --context name two ways to log in. Leave one out."
        )
    invocation.limits  # noqa: B018
    if not options.upgrade_config:  # That file may name a version, and the spec is not known yet.
        invocation.request(str(NEWEST))


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", text)
    if not match or int(match[2]) >= 2**16:
        raise InputError(f"--listen {text!r} is no address. Write it as HOST:PORT or :PORT.")
    return match[1], int(match[2])


def goal_for(invocation: Invocation, scratch: Path, spec: Spec) -> Reconcile:
    """Lay the spec over the options. A pool's `replace` command comes from --cluster alone."""
    options, declared = invocation.options, spec.declaration
    hooks = invocation.limits.hooks
    limits = {name: str(value) for name, value in spec.limits if value is not None}
    invocation.declare(declared)
    invocation.options = replace(
        options,
        **limits,  # type: ignore[arg-type]
        waive=(*options.waive, *spec.waivers),
        drop_edit=(*options.drop_edit, *spec.drop_edits),
        window=tuple(spec.windows) or options.window,
        backup_dir=options.backup_dir or scratch,
    )
    goal = goal_of(invocation, declared)
    on_nodes = not options.backup_dir
    return replace(goal, limits=replace(goal.limits, hooks=hooks, backups_on_nodes=on_nodes))


async def _play_round() -> bool:
    """Run this same command with --once, and pass a request to stop on to it."""
    command = (sys.executable, "-m", "kubehop", *sys.argv[1:], "--once")
    # A round that is killed cannot remove its files, and a backup holds the cluster's keys.
    with TemporaryDirectory(prefix="kubehop-") as folder:
        process = await asyncio.create_subprocess_exec(
            *command, env=os.environ | {"TMPDIR": folder}, start_new_session=True
        )
        try:
            return await process.wait() == 0
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
