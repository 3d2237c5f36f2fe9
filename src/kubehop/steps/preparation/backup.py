"""An etcd snapshot and each control-plane node's files, saved on the operator's machine."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from kubehop.concurrently import concurrently
from kubehop.diff.redact import redact
from kubehop.errors import RefusedError
from kubehop.etcd.client import EtcdClient
from kubehop.facts.membership import serving
from kubehop.facts.pools import is_external
from kubehop.facts.versions import running
from kubehop.files.backup_folder import INDEX, SNAPSHOT, digest_of, filling, verify
from kubehop.files.git_ignore import make_ignored_folder
from kubehop.host.collect import usual_files, whole_files
from kubehop.host.restore_tool import keep_restore_tool
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import ETCD
from kubehop.model.planning.steps import Backup
from kubehop.model.records import BackupIndex, Whereabouts
from kubehop.model.text import listed
from kubehop.model.value import to_json
from kubehop.observe.nodes import etcd_clients
from kubehop.observe.restore.needed_files import with_needed_files
from kubehop.plan.restore.needed_files import needs_of
from kubehop.plan.stages import whole_backup
from kubehop.steps.context import Run
from kubehop.steps.preparation.backup_on_nodes import move_to_nodes


async def back_up(run: Run, step: Backup) -> Path:
    """Save a backup under --backup-dir and return its folder. A failure leaves nothing behind.

    Control-plane nodes that could not be read are left out, and named.
    """
    now = datetime.now(UTC)
    folder = run.limits.backup_dir / f"{now:%Y%m%dT%H%M%S}.{now.microsecond // 1000:03}Z"
    nodes, missing = serving(run.control_planes), _missing(run, step)
    run.access.working("backup", f"saving to {folder}")
    for subject, reason in missing.items():
        run.access.warn("backup", f"{subject} is not saved: {reason}")
    if step.etcd and step.files:
        await concurrently(_keep_restore_tool(run, node) for node in nodes)
    source, revision = await _source(run, nodes)
    try:
        make_ignored_folder(folder.parent)
        with filling(folder) as unfinished:
            jobs = [_save_files(run, node, unfinished) for node in nodes if step.files]
            await concurrently([*jobs, *([_save_etcd(source, unfinished)] if step.etcd else [])])
            fleet = () if run.snapshot.outage else run.nodes.values()
            index = BackupIndex(
                run.snapshot.uid,
                now,
                tuple(running(node) for node in run.control_planes if node in nodes),
                {path.name: digest_of(path) for path in sorted(unfinished.iterdir())},
                tuple(_whereabouts(run, node) for node in fleet),
                revision,
                run.snapshot.certificates_dir,
                missing=missing,
            )
            with _private(unfinished / INDEX) as file:
                file.write(to_json(index))
    except OSError as error:
        raise RefusedError(
            f"Cannot write the backup in {folder.parent}: {error.strerror}. Nothing of it is left. "
            "Make room there, as with `kubehop backup prune`, or choose another --backup-dir."
        ) from None
    _require_intact(folder)
    place = str(folder)
    if run.limits.backups_on_nodes:
        folder = await move_to_nodes(run, folder)
        place = f"{folder} on each control-plane node"
    run.ledger.backups.append(folder)
    run.access.done("backup", f"saved in {place}")
    return folder


def _require_intact(folder: Path) -> None:
    try:
        verify(folder)
    except RefusedError as error:
        shutil.rmtree(folder, ignore_errors=True)
        faults = str(error).partition("\n")[2]
        raise RefusedError(
            f"The new backup was damaged, and is removed. Check the disk.\n{faults}"
        ) from None


async def _keep_restore_tool(run: Run, node: Node) -> None:
    manifest = node.document(ETCD)
    if manifest and (advice := await keep_restore_tool(run.access.host(node), manifest)):
        run.access.warn(node.name, f"a restore will need a program that restores etcd. {advice}")


def _missing(run: Run, step: Backup) -> dict[str, str]:
    saved = serving(run.control_planes)
    missing = run.snapshot.unreached | {
        node.name: node.unreadable or "It has no API server."
        for node in run.control_planes
        if node not in saved
    }
    if not step.etcd and not whole_backup(run.snapshot).etcd:
        problems = (member.problem for node in saved for member in node.etcd)
        missing["etcd"] = next(problems, "No endpoint of it is known.")
    return {subject: redact(reason) for subject, reason in missing.items()}


async def _source(run: Run, nodes: Sequence[Node]) -> tuple[EtcdClient | None, int]:
    """Choose the etcd member to take the snapshot from, and return it with the revision."""
    asked = [
        (client, member)
        for node in nodes
        for client, member in zip_longest(etcd_clients(run.access.host(node), node), node.etcd)
    ]
    clients = [client for client, member in asked if not member or member.serves_reads]
    if not run.snapshot.outage:
        namespaces = await run.access.api.get("/api/v1/namespaces", limit="1")
        version = str(namespaces["metadata"].get("resourceVersion"))
        return next(iter(clients), None), int(version) if version.isdecimal() else 0
    # With no quorum, members may have stopped at different revisions.
    clients = clients or [client for client, member in asked if member and member.id]
    positions = await concurrently(client.position() for client in clients)
    revisions = (revision for revision, _ in positions)
    return max(zip(clients, revisions, strict=True), key=lambda pair: pair[1], default=(None, 0))


def _whereabouts(run: Run, node: Node) -> Whereabouts:
    foreign = is_external(node, run.access.pools)
    return Whereabouts(node.name, node.address, running(node).kubelet, not foreign)


async def _save_etcd(source: EtcdClient | None, folder: Path) -> None:
    if not source:
        raise RefusedError("No etcd member is healthy, so none is saved. See `kubehop status`.")
    with _private(folder / SNAPSHOT) as file:
        await source.save_snapshot(file)


async def _save_files(run: Run, node: Node, folder: Path) -> None:
    host = run.access.host(node)
    usual, large = await usual_files(host, run.snapshot.certificates_dir)
    files = await with_needed_files(usual, partial(needs_of, node), partial(whole_files, host))
    if left_out := sorted(set(large) - files.keys()):
        run.access.warn(
            node.name,
            "the backup leaves out files over 4 MiB that no component is known to need: "
            f"{listed(map(repr, left_out))}. Copy them yourself if you need them",
        )
    with (
        _private(folder / f"{node.name}.tar.gz") as file,
        tarfile.open(fileobj=file, mode="w:gz") as archive,
    ):
        for path, saved in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode, entry.mtime = len(saved.data), saved.mode, saved.modified
            entry.uid, entry.gid = saved.owner, saved.group
            archive.addfile(entry, io.BytesIO(saved.data))


@contextmanager
def _private(path: Path) -> Iterator[BinaryIO]:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
