"""`kubehop status`, `drift`, `diff` and `unlock`."""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from kubehop.cli.converging import NO_REVIEW, Converging, Review
from kubehop.cli.invocation import Invocation, words
from kubehop.cli.options.shared import DEFAULTS, Options, Switch, Usage
from kubehop.cli.options.unused import given, refuse_unused
from kubehop.cli.options.usage import (
    API,
    EDITS,
    LOGGED,
    NODES,
    OUTAGE,
    OUTPUT,
    RENDERS,
    TIMES,
    uses,
)
from kubehop.diff.files import compare_files
from kubehop.diff.redact import redact_difference, redact_document
from kubehop.diff.unified import unified as as_unified
from kubehop.engine import lock
from kubehop.errors import InputError, RefusedError
from kubehop.goals.adopt.goal import AdoptEdits
from kubehop.observe.access import Access
from kubehop.plan.edits.former_ids import current_ids
from kubehop.queries.contexts import list_contexts
from kubehop.queries.drift import find_drift
from kubehop.queries.status import find_status
from kubehop.report.contexts import context_lines
from kubehop.report.diff import change_lines, unified_lines
from kubehop.report.status import adoption_lines, drift_lines, status_lines
from kubehop.report.terminal import Line, styled
from kubehop.steps.workers.autoscalers import allow_scale_down
from kubehop.steps.workers.taint import remove_taints


@uses(NODES, OUTAGE, with_switch={"all_contexts": Usage(OUTPUT | {"kubeconfig", "config"})})
def status(*, all_contexts: Switch = False, options: Options = DEFAULTS) -> int:
    """Show what runs on each node, etcd's health, and the skew headroom. Exits 3 if one is unread.

    If the API is down, it says why, and which command mends that.

    Example: `kubehop status`

    Example: `kubehop status --ssh-user admin --control-plane 10.0.0.11`

    Example: `kubehop status --all-contexts -o json`

    Parameters
    ----------
    all_contexts
        Show one row for each context of the kubeconfig, from its API alone.
    """
    run = Invocation(options)
    if all_contexts:
        refuse_unused("--all-contexts", given(run.flags, {"context", "api_tunnel"}))
        contexts = asyncio.run(list_contexts(run.options.kubeconfig))
        run.report({"contexts": contexts}, context_lines(contexts))
        return 3 if any(each.problem for each in contexts) else 0
    cluster = run.on_cluster(find_status)
    run.report(cluster, status_lines(cluster))
    return 3 if cluster.outage or any(node.unread for node in cluster.nodes) else 0


@uses(RENDERS, with_switch={"adopt": Usage(EDITS | LOGGED | TIMES | {"yes"}, acts=True)})
def drift(
    *,
    adopt: Switch = False,
    expect: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    review: Review = NO_REVIEW,
    options: Options = DEFAULTS,
) -> int:
    """List hand edits. Exits 1 if there are any.

    Example: `kubehop drift`

    Example: `kubehop drift --adopt`

    Example: `kubehop drift --expect 6e0870b5,11977ea8`

    Parameters
    ----------
    adopt
        Store them where kubeadm keeps them. Nothing restarts. --drop-edit leaves one out.
    expect
        IDs of edits that are meant, and so do not make it exit 1.
    """
    run = Invocation(options)
    if adopt:
        return Converging(run, review).reach(
            AdoptEdits(run.patches, run.drop_edits),
            describe=lambda planned: adoption_lines(planned.adopted),
            as_json=lambda planned: {"adopted": planned.adopted},
        )
    if review != NO_REVIEW:
        raise InputError("Only `kubehop drift --adopt` has a plan. Add --adopt.")
    differences = run.on_cluster(lambda access: find_drift(access, run.patches))
    run.report(differences, drift_lines(differences))
    if differences.unread:
        return RefusedError.exit_code
    expected = current_ids([ident.lower() for ident in words(expect)], differences.edits)
    others = tuple(edit for edit in differences.edits if edit.id not in expected)
    return 0 if replace(differences, edits=others).is_clean else 1


@uses(OUTPUT, {"show_secrets"})
def diff(
    a: Path,
    b: Path,
    /,
    *,
    unified: Annotated[Switch, Parameter(alias="-u")] = False,
    options: Options = DEFAULTS,
) -> int:
    """Compare two files by meaning, offline. Exits 1 if they differ.

    Example: `kubehop diff old.yaml new.yaml --unified`

    Parameters
    ----------
    a
        A manifest, a kubeadm config or a kubeadm-flags.env.
    b
        Another of the same kind.
    unified
        As a unified diff of the documents in canonical form.
    """
    run, lines, results = Invocation(options), list[Line](), []
    for each in compare_files(a, b):
        if not (differences := list(map(redact_difference, each.differences))):
            continue
        results.append({"kind": each.kind, "differences": differences})
        if unified:
            old, new = redact_document(each.old), redact_document(each.new)
            lines += unified_lines(as_unified(old, new, str(a), str(b)))
        else:
            lines.append(styled(each.kind, "cyan"))
            lines += [line for change in differences for line in change_lines(change, indent=2)]
    run.report({"documents": results}, lines)
    return 1 if results else 0


@uses(API, acts=True)
def unlock(*, options: Options = DEFAULTS) -> None:
    """Remove the lock of a run that is dead. A live one stops after its step in hand.

    Example: `kubehop unlock`
    """
    run = Invocation(options)

    async def work(access: Access) -> str | None:
        holder = await lock.unlock(access.api)
        await remove_taints(access)
        await allow_scale_down(access)
        return holder

    holder = run.on_cluster(work)
    result = f"Removed the lock of {holder}." if holder else "The cluster is not locked."
    run.report({"holder": holder}, [result])
