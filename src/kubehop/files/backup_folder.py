"""Backups at rest on the operator's machine: check them, and find those that can go."""

import fcntl
import hashlib
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from kubehop.errors import InputError, RefusedError
from kubehop.model.planning.restore import SavedFile
from kubehop.model.records import BackupIndex, read_record

INDEX, SNAPSHOT = "backup.json", "etcd.db"
TIME_GLOB = f"{'[0-9]' * 8}T{'[0-9]' * 6}.[0-9]*Z"
"""Matches the name of a backup, and the stem of a log's."""
PARTIAL = ".partial"
_TRAILER = hashlib.sha256().digest_size


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a private folder that becomes `folder` if all goes well, and is removed otherwise."""
    for abandoned in folder.parent.glob(f"{TIME_GLOB}{PARTIAL}"):  # By a run that was killed.
        with suppress(OSError), _opened(abandoned) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(abandoned)
    unfinished = folder.with_name(folder.name + PARTIAL)
    unfinished.mkdir(mode=0o700)
    try:
        with _opened(unfinished) as descriptor:
            # This tells another cluster's run that the writer is alive. NFS locks no folder, but
            # then that run's lock fails too.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield unfinished
            unfinished.rename(folder)
    except BaseException:
        shutil.rmtree(unfinished, ignore_errors=True)
        raise


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_index(folder: Path) -> BackupIndex:
    try:
        text = (folder / INDEX).read_text(errors="replace")
    except OSError as error:
        raise InputError(
            f"Cannot read {folder / INDEX}: {error.strerror}. Name the folder of a finished backup."
        ) from None
    return read_record(text, BackupIndex, str(folder / INDEX))


def verify(folder: Path) -> BackupIndex:
    index = read_index(folder)
    faults = [
        f"{name!r} {fault}."
        for name, digest in index.digests.items()
        if (fault := _fault(folder, name, digest))
    ]
    if faults or not index.digests:
        faults = faults or ["It lists no file."]
        raise RefusedError("\n".join([f"{folder} is damaged. Use another backup.", *faults]))
    return index


def saved_files(folder: Path, index: BackupIndex, node: str) -> dict[str, SavedFile]:
    """Read a node's files from a verified backup, by their paths on the node."""
    if (name := f"{node}.tar.gz") not in index.digests:
        raise RefusedError(f"{folder} does not hold the files of {node!r}. Use another backup.")
    files = {}
    with tarfile.open(folder / name, "r:gz") as archive:
        for entry in archive:
            path = PurePosixPath("/", entry.name)
            if ".." in path.parts:
                raise RefusedError(
                    f"{name!r} holds a file named {entry.name!r}. Use another backup."
                )
            if not entry.name.isprintable():  # Nothing needs it, so the node's own copy stays.
                continue
            if entry.isfile() and (content := archive.extractfile(entry)):
                files[str(path)] = SavedFile(
                    entry.mode & 0o777, content.read(), entry.uid, entry.gid
                )
    return files


def superseded(root: Path, keep: int) -> list[Path]:
    """List the backups of which every file has `keep` newer, sound copies from that cluster.

    A backup may hold only the snapshot or only the nodes' files, so age alone is not enough.
    """
    if keep < 1:
        raise InputError("The newest backup always stays. Pass --keep 1 or more.")
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the backups' folder with --backup-dir.")
    sound = {}
    for path in root.glob(f"*/{INDEX}"):
        try:
            index = verify(path.parent)
            strays = {each.name for each in path.parent.iterdir()} - {INDEX, *index.digests}
        except (InputError, RefusedError, OSError):
            continue  # What is not understood is neither counted nor removed.
        if not strays and not path.parent.is_symlink():
            sound[path.parent] = index
    old: list[Path] = []
    newer: list[tuple[str, str]] = []
    for folder, index in sorted(sound.items(), key=lambda pair: -pair[1].taken.timestamp()):
        held = [(index.cluster, name) for name in index.digests]
        if all(newer.count(each) >= keep for each in held):
            old.append(folder)
        newer += held
    return old


def remove(folder: Path) -> None:
    try:
        # The index goes first, so that what a kill leaves does not pass for a backup.
        for name in (INDEX, *read_index(folder).digests):
            (folder / name).unlink()
        folder.rmdir()
    except OSError as error:
        raise RefusedError(
            f"Cannot remove {folder}: {error.strerror}. Remove it by hand."
        ) from None


def _fault(folder: Path, name: str, digest: str) -> str:
    path = folder / name
    if path.name != name or "\0" in name:
        return "is not the name of a file in the backup"
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                return "does not match its digest"
        if name == SNAPSHOT:
            return "" if _sealed(path) else "does not match the digest that etcd gave it"
        with tarfile.open(path, "r:gz") as archive:
            return "" if archive.getnames() else "is empty"
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        return f"cannot be read: {getattr(error, 'strerror', None) or error}"


def _sealed(snapshot: Path) -> bool:
    """Check the SHA-256 that etcd appends to a snapshot."""
    digest, left = hashlib.sha256(), snapshot.stat().st_size - _TRAILER
    with snapshot.open("rb") as file:
        while left > 0 and (chunk := file.read(min(left, 2**20))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()
