"""`kubehop backup`."""

from collections.abc import Mapping
from pathlib import Path

from cyclopts import App

from kubehop.cli.invocation import Invocation, words
from kubehop.cli.options.shared import DEFAULTS, Options, Switch
from kubehop.cli.options.usage import APPROVED, LOGGED, NODES, OUTAGE, OUTPUT, uses
from kubehop.engine.converge import carry_out, converge, preview, unasked
from kubehop.engine.goal import Planned
from kubehop.errors import InputError, RefusedError
from kubehop.files import backup_folder
from kubehop.goals.backup.goal import CreateBackup
from kubehop.goals.prune.goal import PruneNodes, leftovers_in
from kubehop.goals.restore.goal import NEEDS_SSH, restore_backup
from kubehop.observe.restore.cluster import trusted_by
from kubehop.report.restore import consequences, left_to_do, old_data, old_files, restore_summary
from kubehop.report.terminal import Line, names, one_line, show

app = App(name="backup", help="Take, check, restore and prune backups.")


@app.command
@uses(NODES, OUTAGE, LOGGED, acts=True)
def create(*, options: Options = DEFAULTS) -> int:
    """Save an etcd snapshot and each control-plane node's configuration and keys.

    It saves what it can reach, and names the rest. Exits 3 if etcd did not answer.

    Example: `kubehop backup create`

    Example: `kubehop backup create --backup-dir backups`

    Example: `kubehop backup create --record changes.log -o json`
    """
    run = Invocation(options)
    limits = run.limits
    outcome = run.on_cluster(
        lambda access: converge(access, CreateBackup(), unasked, limits, run.interrupt)
    )
    [folder] = outcome.ledger.backups
    missing = backup_folder.read_index(folder).missing
    lines = [f"Saved in {folder}. It holds the cluster's keys.", *_missing_lines(missing)]
    run.report({"folder": str(folder), "missing": missing}, lines)
    etcd_is_known = any(node.etcd for node in outcome.approved.snapshot.nodes)
    return RefusedError.exit_code if "etcd" in missing and etcd_is_known else 0


def _missing_lines(missing: Mapping[str, str]) -> list[Line]:
    return [one_line(f"NOT saved: {subject}. {reason}") for subject, reason in missing.items()]


@app.command
@uses(OUTPUT)
def verify(folder: Path, /, *, options: Options = DEFAULTS) -> None:
    """Check a backup's files against their digests. Needs no cluster.

    Example: `kubehop backup verify kubehop-backups/20260131T040000.000Z`
    """
    run = Invocation(options)
    index = backup_folder.verify(folder)
    lines: list[Line] = [f"{folder} is intact. It holds {', '.join(index.digests)}."]
    lines += _missing_lines(index.missing)
    if backup_folder.SNAPSHOT not in index.digests:
        lines.append("It has no etcd snapshot.")
    run.report(index, lines)


@app.command
@uses(NODES, APPROVED, {"binaries"}, acts=True)
def restore(
    folder: Path,
    /,
    *,
    without: tuple[str, ...] = (),
    afresh: Switch = False,
    options: Options = DEFAULTS,
) -> None:
    """Bring etcd and the versions that ran back to a backup. The API may be down.

    Example: `kubehop backup restore kubehop-backups/20260131T040000.000Z`

    Example: `kubehop backup restore backups/20260131T040000.000Z --without cp2,cp3`

    Parameters
    ----------
    without
        Control-plane nodes to give up, such as cp2,cp3. The others form the new etcd.
    afresh
        Start over, where an unfinished restore would be finished.
    """
    run = Invocation(options)
    if run.options.transport == "pod":
        raise RefusedError(NEEDS_SSH)
    limits = run.limits
    backup_folder.read_index(folder)  # A mistyped folder is told before a missing kubeconfig.
    trusted = trusted_by(run.options.kubeconfig, run.options.context)
    done = run.on_cluster(
        lambda access: restore_backup(
            access,
            folder,
            limits,
            lambda planned: run.approves(
                [*consequences(planned), *restore_summary(planned)], ask=True
            ),
            trusted=trusted,
            afresh=afresh,
            without=words(without),
            waives=lambda check: check.lower() in map(str.lower, run.waivers),
            interrupt=run.interrupt,
        )
    )
    kept, left = {each.node: old_data(done, each) for each in done.members}, left_to_do(done)
    lines = [f"{node} keeps its earlier etcd data in {path}." for node, path in kept.items()]
    lines.append(f"Each node keeps the files that were replaced in {old_files(done)}.")
    result = {"revision": done.attempt.revision, "oldData": kept, "leftToDo": left}
    run.report(result, [f"Restored from {folder}.", *lines, *left])


@app.command
@uses(NODES, LOGGED, {"yes"}, acts=True)
def prune(*, keep: int = 3, kubeadm_backups: Switch = False, options: Options = DEFAULTS) -> None:
    """Remove old backups from this machine, and outgrown binaries and packages from the nodes.

    Example: `kubehop backup prune --keep 5`

    Example: `kubehop backup prune --kubeadm-backups --yes`

    Parameters
    ----------
    keep
        How many of each cluster's newest backups stay.
    kubeadm_backups
        Also remove kubeadm's backups in /etc/kubernetes/tmp on the nodes.
    """
    run = Invocation(options)
    limits = run.limits
    named = run.options.backup_dir or limits.backup_dir.exists() or keep < 1
    old = backup_folder.superseded(limits.backup_dir, keep) if named else []
    goal = PruneNodes(kubeadm_backups)
    planned: Planned | None = None
    try:
        planned = run.on_cluster(lambda access: preview(access, goal, limits))
    except (InputError, RefusedError) as error:
        if kubeadm_backups or not named:
            raise
        show([f"The nodes are not pruned. {error}"], error=True)
    leftovers = leftovers_in(planned.plan.steps) if planned else {}
    holders: dict[str, list[str]] = {}
    for node, paths in leftovers.items():
        for path in paths:
            holders.setdefault(path, []).append(node)
    lines = [f"Remove {folder}" for folder in old]
    lines += [f"Remove {path} on {names(nodes)}" for path, nodes in sorted(holders.items())]
    if lines and not run.approves(lines, ask=True):
        raise RefusedError("The removal was not approved.")
    if planned and leftovers:
        outcome = run.on_cluster(
            lambda access: carry_out(access, goal, planned, limits, run.interrupt)
        )
        done, deleted = leftovers_in(outcome.ledger.finished), outcome.ledger.deleted
        leftovers = {node: paths for node, paths in done.items() if node not in deleted}
    if old:  # The newer backups that made these needless may have gone during the question.
        old = [each for each in backup_folder.superseded(limits.backup_dir, keep) if each in old]
    for folder in old:
        backup_folder.remove(folder)
    summary = f"Backups removed from this machine: {len(old)}. Nodes pruned: {len(leftovers)}."
    run.report({"removed": list(map(str, old)), "nodes": leftovers}, [summary])
