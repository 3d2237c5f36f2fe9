"""`kubehop rotate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, cast, get_args

from cyclopts import App, Parameter

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation, words
from kubehop.cli.kubeconfig_file import require_free, write_kubeconfig_to
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.usage import APPROVED, BACKS_UP, NODES, OUTAGE, RESTARTS, uses
from kubehop.errors import InputError
from kubehop.goals.rotate.ca.goal import RotateAuthorities
from kubehop.goals.rotate.ca.scheme import Authorities, AuthorityName
from kubehop.goals.rotate.encryption.scheme import EncryptionKey
from kubehop.goals.rotate.goal import PlannedRotation, Rotate
from kubehop.goals.rotate.tokens.scheme import ServiceAccountKey
from kubehop.model.planning.plan import Plan
from kubehop.report.settings import change_plan_lines
from kubehop.report.terminal import Line

app = App(name="rotate", help="Replace a key or the CAs while the cluster runs.")

Abort = Annotated[bool, Parameter(help="Go back. This works until the last stage has begun.")]
_ROTATES = (NODES, APPROVED, BACKS_UP, RESTARTS, {"binaries"})
_AFTERWARDS = {
    "encryption-key": "The key is rotated. etcd keeps the old values until `kubehop etcd defrag`.",
    "service-account-key": "The key is rotated. Tokens of the old key are refused.",
    "ca": "The rotation is done. admin.conf on each control-plane node is current.",
    "endpoint": "The endpoint has moved. Change your own kubeconfigs before the old one goes.",
}


@app.command
@uses(*_ROTATES, acts=True)
def encryption_key(
    *, abort: Abort = False, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Replace the key that encrypts Secrets in etcd, or turn encryption on.

    If it stops, the same command finishes.

    Example: `kubehop rotate encryption-key --preview`

    Example: `kubehop rotate encryption-key`
    """
    run = Invocation(options)
    return rotate(Converging(run, review), Rotate(EncryptionKey(), run.waivers, abort))


@app.command
@uses(*_ROTATES, acts=True)
def service_account_key(
    *, abort: Abort = False, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Replace the key that signs service-account tokens, and then the tokens.

    If it stops, the same command finishes.

    Example: `kubehop rotate service-account-key`

    Example: `kubehop rotate service-account-key --abort`
    """
    run = Invocation(options)
    return rotate(Converging(run, review), Rotate(ServiceAccountKey(), run.waivers, abort))


@app.command
@uses(*_ROTATES, OUTAGE, {"drain_timeout"}, acts=True)
def ca(
    *,
    authority: tuple[str, ...] = (),
    same_key: bool = False,
    no_pause: bool = False,
    write_kubeconfig: Path | None = None,
    abort: Abort = False,
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Replace the CAs and all that they have signed, or only extend their life.

    It pauses twice with exit 4, so that outside clients can follow. The same command goes on.

    Example: `kubehop rotate ca --same-key`

    Example: `kubehop rotate ca --write-kubeconfig new.conf`

    Example: `kubehop rotate ca --authority etcd,front-proxy --no-pause`

    Parameters
    ----------
    authority
        cluster, front-proxy or etcd. The default is all of them.
    same_key
        Only extend their life. This also works once a CA has expired.
    no_pause
        Do not wait for clients outside the cluster.
    write_kubeconfig
        After each stage, save a current kubeconfig of an administrator in this new file.
    """
    run = Invocation(options)
    if write_kubeconfig:
        require_free(write_kubeconfig, run.options.kubeconfig, may_log_in=True)
    save = partial(write_kubeconfig_to, write_kubeconfig) if write_kubeconfig else None
    names = words(authority) or authority  # An empty word must not stand for all.
    scheme = Authorities(tuple(map(_authority, names)), same_key, save)
    goal = RotateAuthorities(scheme, run.waivers, abort, pauses=not no_pause)
    return rotate(Converging(run, review), goal)


def rotate(
    converging: Converging, goal: Rotate, as_json: Callable[[Plan], object] = lambda plan: plan
) -> int:
    def conclude(planned: PlannedRotation) -> list[Line]:
        if not planned.has_work:
            return []
        return ["The rotation is taken back." if goal.abort else _AFTERWARDS[goal.scheme.subject]]

    return converging.reach(
        goal,
        lambda planned: change_plan_lines(planned.plan),
        conclude,
        lambda planned: as_json(planned.plan),
    )


def _authority(word: str) -> AuthorityName:
    if word.lower() in get_args(AuthorityName):
        return cast("AuthorityName", word.lower())
    raise InputError(f"--authority {word!r} is no CA. Choose cluster, front-proxy or etcd.")
