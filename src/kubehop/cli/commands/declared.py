"""`kubehop pools` and `kubehop reconcile`, which work from a declared cluster."""

import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from kubehop.cli.converging import SAVED_PLANS, Converging, Review
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.idle_hooks import require_hooks_in_upgrade
from kubehop.cli.options.limits import duration
from kubehop.cli.options.shared import DEFAULTS, Options, Switch
from kubehop.cli.options.unused import given, refuse_unused
from kubehop.cli.options.usage import (
    APPROVED,
    BACKS_UP,
    EDITS,
    NODES,
    RENDERS,
    ROLLS,
    VERSION_CHANGE,
    uses,
)
from kubehop.errors import InputError, PausedError, UnreachableError
from kubehop.facts.pools import before_the_cluster
from kubehop.files import saved as files
from kubehop.files.declaration import Declaration
from kubehop.goals.reconcile import sequence
from kubehop.goals.reconcile.goal import PlannedReconcile, Reconcile
from kubehop.goals.reconcile.parts import Parts
from kubehop.kube.connection.kubeconfig import NoKubeconfigError
from kubehop.model.planning.request import Request
from kubehop.model.status import PoolStatus
from kubehop.model.value import to_json
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.queries.pools import as_external_result, as_variables, ask_pools
from kubehop.releases.catalog import NEWEST
from kubehop.report.plan import plan_lines
from kubehop.report.settings import change_plan_lines
from kubehop.report.status import pool_lines
from kubehop.report.terminal import Line, heading, paragraph, show, write

_QUERY_PATHS = ("cluster", "config", "kubeconfig", "ssh_config", "inventory")
_QUERY_TEXTS = ("context", "ssh_user", "transport", "new_cluster")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReviewOfFile(Review):
    preview: Annotated[bool, SAVED_PLANS] = False
    """Show every stage and change nothing. Exits 1 if there is any."""


NO_REVIEW = ReviewOfFile()


@uses(NODES)
def pools(
    file: Path | None = None,
    /,
    *,
    tfvars: Path | None = None,
    terraform: Switch = False,
    new_cluster: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Say what each pool's new nodes may run now. It lists every pool, or fails.

    Example: `kubehop pools`

    Example: `kubehop pools cluster.yaml --tfvars pools.auto.tfvars.json`

    Parameters
    ----------
    file
        The declared cluster. Without one, all workers are one pool.
    tfvars
        Write the versions to this file, whole or not at all.
    terraform
        Act as Terraform's `external` data source, with options in its query.
    new_cluster
        The version to give if the cluster does not exist yet. Remove it once it does.
    """
    if terraform:
        query = _query()
        new_cluster = query.pop("new_cluster", new_cluster)
        paths = {name: Path(query.pop(name)) for name in _QUERY_PATHS if name in query}
        options = replace(options, **paths, **query)  # type: ignore[arg-type]
    run = Invocation(replace(options, cluster=file or options.cluster))
    first = Version.parse(new_cluster) if new_cluster else None
    if first and first.patch is None:
        raise InputError(f"--new-cluster needs an exact version, such as {first}.0.")
    target = Version.parse(run.declared.version) if run.declared and run.declared.version else None
    reached = False

    async def ask(access: Access) -> list[PoolStatus]:
        nonlocal reached
        await access.api.raw("/version")
        reached = True
        return await ask_pools(access, run.pools, target)

    try:
        statuses = run.on_cluster(ask)
    except (NoKubeconfigError, UnreachableError) as error:
        if reached or not first:
            raise
        show([f"No cluster answers, so --new-cluster applies. ({error})"], error=True)
        statuses = before_the_cluster(run.pools, first)
    if tfvars:
        files.write_whole(tfvars, to_json(as_variables(statuses)), 0o644)
    if terraform:
        write(json.dumps(as_external_result(statuses)) + "\n")
    else:
        run.report({"pools": statuses}, pool_lines(statuses))


@uses(RENDERS, VERSION_CHANGE, EDITS, APPROVED, BACKS_UP, ROLLS, {"only_canaries"}, acts=True)
def reconcile(
    file: Path | None = None,
    /,
    *,
    watch: Switch = False,
    interval: str = "1m",
    schema: Switch = False,
    review: ReviewOfFile = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """Bring the cluster to what a file declares: version, pools, settings and stored skips.

    With --preview it exits 1 if anything would change.

    Example: `kubehop reconcile cluster.yaml --preview`

    Example: `kubehop reconcile cluster.yaml`

    Example: `kubehop reconcile cluster.yaml --watch --yes`

    Parameters
    ----------
    file
        The declared cluster.
    watch
        Keep running. It waits out a pause or an unreachable cluster, and stops at a failure.
    interval
        The time between the rounds of --watch.
    schema
        Print the file's JSON Schema.
    """
    if schema:
        write(json.dumps(Declaration.model_json_schema(), indent=2) + "\n")
        return 0
    options = replace(options, cluster=file or options.cluster)
    seconds = duration("--interval", interval) or 0
    while True:
        run = Invocation(options)  # The file is read anew each round.
        if watch and review != NO_REVIEW:
            raise InputError("--watch takes no option for previews, saved plans or reports.")
        if watch and not run.options.yes:
            raise InputError("--watch changes the cluster unattended, so it needs --yes.")
        try:
            code = _round(run, review)
            if not watch or run.interrupt.asked:
                return code
        except (PausedError, UnreachableError) as error:
            if not watch or run.interrupt.asked:
                raise
            show([f"kubehop: waiting: {error}"], error=True)
        time.sleep(seconds)


def _round(run: Invocation, review: Review) -> int:
    if not (declared := run.declared):
        raise InputError("Name the file that declares the cluster: kubehop reconcile cluster.yaml")
    if run.flags.selector and any(key.lower().startswith("kubelet") for key in declared.settings):
        raise InputError(
            "--selector (-l) limits only the upgrade, and the file's kubelet settings would reach "
            "every node. Leave it out, or use `kubehop config set` with it."
        )
    if not declared.version:
        refuse_unused("A file with no version", given(run.flags, VERSION_CHANGE))
    goal = goal_of(run, declared)

    def describe(planned: PlannedReconcile) -> list[Line]:
        if planned.parts.upgrade and not review.preview:
            require_hooks_in_upgrade(run.flags, planned.parts.upgrade.planned.plan)
        return _lines(planned.parts)

    converging = Converging(run, review)
    if review.preview:
        return 1 if converging.preview(goal, describe, _summary).has_work else 0
    return converging.reach(
        goal,
        describe,
        conclude=lambda planned: ["The cluster is as declared."] if planned.has_work else [],
        as_json=_summary,
        driver=lambda access, approve: sequence.reconcile(access, goal, approve, run.interrupt),
    )


def goal_of(run: Invocation, declared: Declaration) -> Reconcile:
    """Join a declared cluster with the options that it is to be reached with."""
    if declared.version:
        request = run.request(declared.version)
    else:
        request = Request(NEWEST, drop_edits=run.drop_edits, waivers=run.waivers, pools=run.pools)
    request = msgspec.structs.replace(
        request,
        via=request.via or tuple(map(Version.parse, declared.via)),
        workers=run.options.workers or declared.workers,
    )
    return Reconcile(declared, request, run.patches, run.limits)


def _lines(parts: Parts) -> list[Line]:
    stages: dict[str, list[Line]] = {}
    if parts.skips:
        stages["stored skips"] = paragraph(", ".join(parts.skips.planned.skips) or "None.")
    if parts.before:
        stages["reconfigure"] = change_plan_lines(parts.before.planned.plan)
    if parts.upgrade:
        stages["upgrade"] = plan_lines(parts.upgrade.planned.plan)
    if parts.after:
        stages["reconfigure, once the new release runs"] = [
            *paragraph(", ".join(parts.after)),
            *paragraph("This stage is planned after the upgrade. The summary leaves it out."),
        ]
    lines: list[Line] = []
    for number, (title, body) in enumerate(stages.items(), 1):
        lines += [*heading(f"Stage {number} of {len(stages)}: {title}"), "", *body]
    return lines[1:] or ["The cluster is as declared."]


def _summary(planned: PlannedReconcile) -> object:
    parts = planned.parts
    stages = parts.before.planned.plan.hops if parts.before else ()
    return {
        "skips": parts.skips.planned.skips if parts.skips else None,
        "before": [diff for stage in stages for diff in stage.diffs],
        "upgrade": parts.upgrade.planned.plan if parts.upgrade else None,
        "after": list(parts.after),
    }


def _query() -> dict[str, str]:
    text = "" if sys.stdin.isatty() else sys.stdin.read(2**20)
    try:
        query = msgspec.json.decode(text.strip() or "{}", type=dict[str, str | None] | None) or {}
    except msgspec.DecodeError as error:
        raise InputError(f"The query is no JSON object of strings: {error}. Correct it.") from None
    known = (*_QUERY_PATHS, *_QUERY_TEXTS)
    if unknown := query.keys() - set(known):
        raise InputError(f"The query has no key {min(unknown)!r}. Use {', '.join(known)}.")
    return {name: value for name, value in query.items() if value}
