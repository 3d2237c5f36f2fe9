"""`kubehop config`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from kubehop import yamlio
from kubehop.cli import settings_requests as goals
from kubehop.cli.commands.rotate import rotate
from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.idle_hooks import require_hooks_in_change
from kubehop.cli.options.limits import duration
from kubehop.cli.options.shared import DEFAULTS, Options
from kubehop.cli.options.unused import given, refuse_unused
from kubehop.cli.options.usage import (
    API,
    APPROVED,
    BACKS_UP,
    EDITS,
    NODE_HOOKS,
    NODES,
    OUTPUT,
    RENDERS,
    ROLLS,
    uses,
)
from kubehop.config import settings
from kubehop.config.documents.migrate import migrate as migrated
from kubehop.config.documents.validate import read_config
from kubehop.config.documents.validate import validate as validated
from kubehop.diff.comments import line_name, with_comments
from kubehop.diff.redact import redact_difference
from kubehop.engine.converge import preview
from kubehop.engine.goal import Planned
from kubehop.errors import InputError
from kubehop.goals.rotate.endpoint.addresses import read_endpoint
from kubehop.goals.rotate.endpoint.scheme import KEY as ENDPOINT
from kubehop.goals.rotate.endpoint.scheme import Endpoint
from kubehop.goals.rotate.goal import Rotate
from kubehop.goals.settings.goal import ChangeSettings
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.value import to_json
from kubehop.model.version import Version
from kubehop.observe.cluster import read_api
from kubehop.plan.settings.history import (
    Revision,
    history_of,
    open_changes,
    settings_of,
    unfinished,
)
from kubehop.plan.settings.request import SettingsRequest
from kubehop.plan.settings.unfinished import check_unfinished
from kubehop.queries.running_values import differing, is_on_nodes, running_values
from kubehop.report.diff import diff_lines
from kubehop.report.plan import finding_lines
from kubehop.report.settings import change_plan_lines, history_lines, running_lines
from kubehop.report.terminal import Line, show, write
from kubehop.steps.swaps.trials import confirm_trials

app = App(name="config", help="Read and change a running cluster's settings.")

Files = Annotated[
    tuple[str, ...],
    Parameter(
        name="--file", negative=(), help="Send a file to the control plane: NODE_PATH=LOCAL."
    ),
]
Try = Annotated[
    str | None,
    Parameter(
        name="--try", help="The first node goes back by itself after this long, unless confirmed."
    ),
]
Source = Annotated[
    Path | None, Parameter(name=["--filename", "-f"], help="kubeadm documents, or a Corefile.")
]
_changes_settings = uses(RENDERS, EDITS, APPROVED, BACKS_UP, ROLLS, {"selector"}, acts=True)


@app.command
@uses(API)
def get(key: str | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Print the stored settings as a file for `config apply`, or one of them.

    For one key it also asks the nodes, and prints what they run with if nothing is stored.

    Example: `kubehop config get > cluster.yaml`

    Example: `kubehop config get apiServer.extraArgs`

    Parameters
    ----------
    key
        A dotted path, such as kubelet.maxPods.
    """
    run = Invocation(options)
    snapshot = _read(run)
    stored = settings_of(snapshot)
    value = _value(run, snapshot, key) if key else stored
    show(finding_lines(check_unfinished(snapshot, blocking=False)), error=True)
    if run.options.output == "json":
        text = to_json(value).decode()
    elif not key:
        text = settings.to_text(stored)
    else:
        scalar = value if isinstance(value, str) else to_json(value).decode()
        text = yamlio.dump(value) if isinstance(value, dict | list) else f"{scalar.rstrip()}\n"
    # Not redacted: it is what the operator asked for, and it must apply as it is.
    write(text)


@app.command(name="set")
@_changes_settings
def set_(
    *assignments: str,
    files: Files = (),
    trial: Try = None,
    abort: bool = False,
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Set KEY=VALUE on every node. KEY=@FILE sends a local file and sets its path.

    Example: `kubehop config set apiServer.extraArgs.event-ttl=2h kubelet.maxPods=200`

    Example: `kubehop config set kubelet.maxPods=250 --selector pool=big`

    Example: `kubehop config set apiServer.extraArgs.audit-log-maxage=30 --try 2m`

    Parameters
    ----------
    assignments
        Each is KEY=VALUE, with a key as `config get` takes it.
    abort
        Take back a move of controlPlaneEndpoint that has not ended.
    """
    if not assignments and not files:
        raise InputError("Nothing to set. Write KEY=VALUE, such as kubelet.maxPods=200.")
    run = Invocation(options)
    if endpoint := _endpoint_among(assignments):
        if assignments[1:] or files or trial or run.flags.selector:
            raise InputError(f"{ENDPOINT} moves in stages of its own. Set it with nothing else.")
        idle = given(run.flags, EDITS | NODE_HOOKS | {"while_drained", "max_unavailable"})
        refuse_unused(f"A move of {ENDPOINT}", idle)
        goal = Rotate(Endpoint(endpoint), run.waivers, abort)
        return rotate(Converging(run, review), goal, _stages_left)
    if abort:
        raise InputError(f"--abort is for {ENDPOINT}. Undo others with `kubehop config rollback`.")
    return _change(run, Converging(run, review), goals.to_set(run, assignments, files), trial)


@app.command
@_changes_settings
def unset(
    *keys: str, trial: Try = None, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Take settings back to kubeadm's default.

    Example: `kubehop config unset apiServer.extraArgs.audit-log-maxage`

    Example: `kubehop config unset kubelet.maxPods --selector pool=big`

    Parameters
    ----------
    keys
        Dotted paths, such as kubelet.maxPods.
    """
    if not keys:
        raise InputError("Nothing to unset. Name a key, such as kubelet.maxPods.")
    run = Invocation(options)
    return _change(run, Converging(run, review), goals.to_unset(run, keys), trial)


@app.command
@_changes_settings
def edit(
    *, files: Files = (), trial: Try = None, review: Review = NO_REVIEW, options: Options = DEFAULTS
) -> int:
    """Change the settings in $EDITOR. If they are refused, the edited file is kept.

    Example: `kubehop config edit`

    Example: `kubehop config edit --try 2m`
    """
    if review.preview:
        raise InputError(
            "A preview would discard your edit. Save `kubehop config get` to a file, edit that, "
            "and run `kubehop config apply -f FILE --preview`."
        )
    run = Invocation(options)
    converging = Converging(run, review)
    with goals.from_editor(run, settings_of(_read(run)), files) as goal:
        return _change(run, converging, goal, trial)


@app.command
@uses(RENDERS, EDITS, {"selector", "waive"})
def diff(*, source: Source = None, files: Files = (), options: Options = DEFAULTS) -> int:
    """Show what `config apply` would change. Exits 1 if anything.

    Example: `kubehop config diff`

    Example: `kubehop config diff -f cluster.yaml`
    """
    run = Invocation(options)
    goal = ChangeSettings(goals.to_apply(run, source, files), run.patches)
    plan = run.on_cluster(lambda access: preview(access, goal, Limits())).plan
    lines = [line for hop in plan.hops for line in diff_lines(hop.diffs)]
    run.report(_summary(plan), lines if plan.hops else ["No difference."])
    show(finding_lines(plan.findings), error=True)
    return 1 if plan.hops else 0


@app.command
@_changes_settings
def apply(
    *,
    source: Source = None,
    files: Files = (),
    trial: Try = None,
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Roll out a file's settings, or with no file what the ConfigMaps already say.

    With no file, it finishes a change that was cut off.

    Example: `kubehop config apply -f cluster.yaml`

    Example: `kubehop config apply`
    """
    run = Invocation(options)
    return _change(run, Converging(run, review), goals.to_apply(run, source, files), trial)


@app.command
@uses(NODES, acts=True)
def confirm(*, options: Options = DEFAULTS) -> None:
    """Keep the change that another terminal is trying with --try.

    Example: `kubehop config confirm`
    """
    run = Invocation(options)
    nodes = run.on_cluster(confirm_trials)
    run.report({"confirmed": nodes}, [f"Confirmed on {', '.join(nodes)}."])


@app.command
@uses(API, {"show_secrets"})
def history(*, options: Options = DEFAULTS) -> None:
    """List the changes that kubehop has made.

    Example: `kubehop config history`

    Example: `kubehop config history -o json`
    """
    run = Invocation(options)
    snapshot = _read(run)
    revisions, begun = history_of(snapshot), unfinished(snapshot)
    run.report(
        {
            "revisions": list(map(_listed, revisions)),
            "unfinished": list(map(_listed, open_changes(snapshot))),
        },
        [*history_lines(revisions, begun), *finding_lines(check_unfinished(snapshot, False))],
    )


@app.command
@uses(
    RENDERS, EDITS, APPROVED, BACKS_UP, ROLLS, acts=True
)  # The undone change has its own selector.
def rollback(
    number: int | None = None,
    /,
    *,
    trial: Try = None,
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Undo the last change, or every change after revision NUMBER. It is recorded as a new one.

    Example: `kubehop config rollback`

    Example: `kubehop config rollback 3`

    Parameters
    ----------
    number
        The revision to go back to, from `config history`.
    """
    run = Invocation(options)
    return _change(run, Converging(run, review), goals.to_roll_back(run, _read(run), number), trial)


@app.command
@uses(OUTPUT)
def validate(file: Path, /, *, release: str | None = None, options: Options = DEFAULTS) -> None:
    """Check a file by the rules of kubeadm and the kubelet, offline.

    Example: `kubehop config validate cluster.yaml`

    Parameters
    ----------
    file
        kubeadm, kubelet or kube-proxy documents, or a Corefile.
    release
        The Kubernetes release whose rules apply, such as 1.33. Default: the file's
        kubernetesVersion, or else any release.
    """
    version = None if release is None else Version.parse(release)
    documents = validated(yamlio.read_text(file), str(file), version)
    kinds = [document["kind"] for document in documents]
    Invocation(options).report({"kinds": kinds}, [f"{file} is valid: {', '.join(kinds)}."])


@app.command
@uses()
def migrate(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Print a file in kubeadm's newest API version, offline. No defaults are added.

    Example: `kubehop config migrate old.yaml > new.yaml`

    Parameters
    ----------
    file
        kubeadm documents. The file is not changed.
    """
    text = yamlio.read_text(file)
    rewrite = with_comments(yamlio.dump(*migrated(read_config(text, str(file)))), text)
    # A comment whose line has moved, as into a list of arguments, goes to the end.
    moved = (f"# At {line_name(comment.place)}:\n{comment.text}\n" for comment in rewrite.lost)
    write("".join([rewrite.text, *moved]))


def _read(run: Invocation) -> Snapshot:
    return run.on_cluster(lambda access: read_api(access.api))


def _value(run: Invocation, snapshot: Snapshot, key: str) -> object:
    """Return the stored value, or else what runs.

    That is one value if the nodes agree, or else each node's.
    """
    stored = settings.lookup(settings_of(snapshot), key)
    if not is_on_nodes(key):
        return stored
    running, silent = run.on_cluster(lambda access: running_values(access.api, snapshot, key))
    others = differing(settings_of(snapshot), key, running)
    show(running_lines(key, stored, others, silent), error=True)
    if stored is not None or not others:
        return stored
    first, *rest = running.values()
    return first if all(value == first for value in rest) else running


def _listed(revision: Revision) -> dict[str, object]:
    fields = ("number", "at", "by", "title", "selector")
    changes = map(redact_difference, settings.changes(revision.old, revision.new))
    return {name: getattr(revision, name) for name in fields} | {"changes": list(changes)}


def _endpoint_among(assignments: Iterable[str]) -> str:
    pairs = (text.partition("=") for text in assignments)
    values = (value for key, _, value in pairs if key.strip().lower() == ENDPOINT.lower())
    return next(map(read_endpoint, values), "")


def _change(
    run: Invocation, converging: Converging, request: SettingsRequest, trial: str | None
) -> int:
    seconds = duration("--try", trial)

    def describe(planned: Planned) -> list[Line]:
        require_hooks_in_change(run.flags, planned.plan)
        return change_plan_lines(planned.plan)

    return converging.reach(
        ChangeSettings(request, run.patches, max(1, round(seconds)) if seconds else 0),
        describe,
        conclude=lambda planned: ["The change is made."] if planned.has_work else [],
        as_json=lambda planned: _summary(planned.plan),
    )


def _stages_left(plan: Plan) -> object:
    return _summary(plan) | {"stages": [hop.name for hop in plan.hops]}


def _summary(plan: Plan) -> dict[str, object]:
    """Return the diffs and the findings.

    The steps are left out, since they hold the content of sent files.
    """
    return {"diffs": [diff for hop in plan.hops for diff in hop.diffs], "findings": plan.findings}
