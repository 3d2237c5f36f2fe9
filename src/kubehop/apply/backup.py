"""An etcd snapshot and each control-plane node's files, saved on the operator's machine."""

import base64
import hashlib
import io
import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from kubehop.apply.backup_folder import INDEX, SNAPSHOT
from kubehop.apply.context import Run
from kubehop.concurrently import concurrently
from kubehop.diff.pods import flags, host_path
from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.model.layout import APISERVER
from kubehop.model.records import BackupIndex, Whereabouts
from kubehop.model.snapshot import Node
from kubehop.model.steps import Backup
from kubehop.model.value import to_json
from kubehop.observe.nodes import certificates_dir, gateways
from kubehop.plan.pools import is_external
from kubehop.plan.versions import running


async def back_up(run: Run, step: Backup) -> Path:
    now = datetime.now(UTC)
    name = f"{now:%Y%m%dT%H%M%S}.{now.microsecond // 1000:03}Z"
    folder = run.limits.backup_dir / name
    nodes = run.control_planes
    run.access.working("backup", f"saving to {folder}")
    revision = await _revision(run)
    try:
        folder.mkdir(mode=0o700, parents=True)
        jobs = [_save_files(run, node, folder) for node in nodes if step.files]
        await concurrently([*jobs, *([_save_etcd(run, nodes[0], folder)] if step.etcd else [])])
        digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
        index = BackupIndex(
            run.snapshot.uid,
            now,
            tuple(map(running, nodes)),
            digests,
            tuple(_whereabouts(run, node) for node in run.nodes.values()),
            revision,
            certificates_dir(run.snapshot),
        )
        with _private(folder / INDEX) as file:
            file.write(to_json(index))
    except OSError as error:
        raise RefusedError(
            f"Cannot write the backup in {folder}: {error.strerror}. Choose another --backup-dir."
        ) from None
    run.access.done("backup", f"saved in {folder}")
    return folder


async def _revision(run: Run) -> int:
    listed = await run.access.api.get("/api/v1/namespaces", limit="1")
    version = str(listed["metadata"].get("resourceVersion"))
    return int(version) if version.isdecimal() else 0


def _whereabouts(run: Run, node: Node) -> Whereabouts:
    foreign = is_external(node, run.access.pools)
    return Whereabouts(node.name, node.address, running(node).kubelet, not foreign)


async def _save_etcd(run: Run, node: Node, folder: Path) -> None:
    with _private(folder / SNAPSHOT) as file:
        await gateways(run.access.host(node), node)[0].save_snapshot(file)


async def _save_files(run: Run, node: Node, folder: Path) -> None:
    paths = (certificates_dir(run.snapshot), *_encryption_config(node))
    result = await run.access.host(node).run(script("collect"), *paths)
    with (
        _private(folder / f"{node.name}.tar.gz") as file,
        tarfile.open(fileobj=file, mode="w:gz") as archive,
    ):
        for line in dict.fromkeys(result.stdout.splitlines()):
            try:
                mode, modified, name, content = line.split(b" ")
                path = PurePosixPath(os.fsdecode(base64.b64decode(name)))
                data, bits, mtime = base64.b64decode(content), int(mode, 8), int(modified)
            except ValueError:
                raise RefusedError(f"{node.name} sent a garbled file. Check the node.") from None
            if ".." in path.parts or not path.is_absolute():
                raise RefusedError(f"{node.name} sent a file named {str(path)!r}. Check the node.")
            entry = tarfile.TarInfo(str(path.relative_to(path.root)))
            entry.size, entry.mode, entry.mtime = len(data), bits & 0o777, mtime
            archive.addfile(entry, io.BytesIO(data))


def _encryption_config(node: Node) -> list[str]:
    """Wherever it is kept: without its keys, the snapshot's Secrets cannot be read."""
    manifest = node.document(APISERVER) or {}
    inside = flags(manifest, APISERVER).get("--encryption-provider-config")
    return [path] if inside and (path := host_path(manifest, APISERVER, inside)) else []


@contextmanager
def _private(path: Path) -> Iterator[BinaryIO]:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
