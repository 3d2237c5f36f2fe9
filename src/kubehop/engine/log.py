"""A run's log: one line of JSON for each command, write and event, with secrets left out."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from kubehop.diff.redact import redact
from kubehop.diff.redact.vault import hide
from kubehop.errors import RefusedError
from kubehop.files.git_ignore import make_ignored_folder
from kubehop.model.events import Event

FORMAT = 1
_LONGEST_WORD = 200
_DIGEST = re.compile(r"(?<!@sha256:)\b[0-9a-f]{64}\b")


class Log:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, kind: str, subject: str, text: str, **more: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {
            "time": now,
            "kind": kind,
            "subject": redact(subject),
            "text": _masked(text),
        } | more
        with suppress(OSError):  # A full disk here is no reason to leave a node half done.
            self._file.write(json.dumps(entry).encode() + b"\n")

    def event(self, event: Event) -> None:
        self.write(event.kind, event.subject, event.message, phase=event.phase, step=event.step)

    def command(self, node: str, script: str, args: Sequence[str]) -> None:
        """Log a command without its input, which holds files.

        A batch's arguments hold input too.
        """
        text = _abridged(script)
        words = [] if text == "<batch.sh>" else args
        shown = [word if len(word) <= _LONGEST_WORD else f"<{len(word)} bytes>" for word in words]
        self.write("command", node, text, args=_masked_words(shown))


@contextmanager
def logged(folder: Path, purpose: str) -> Iterator[Log]:
    path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.log"
    try:
        make_ignored_folder(folder)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise RefusedError(
            f"Cannot write the log in {folder}: {error.strerror}. Choose another --backup-dir."
        ) from None
    with os.fdopen(descriptor, "wb", buffering=0) as file:  # A kill loses no line.
        log = Log(file)
        log.write("start", "", purpose, format=FORMAT)
        try:
            yield log
        except BaseException as error:
            log.write("end", "", str(error) or type(error).__name__)
            raise
        log.write("end", "", "done")


def _masked(text: str) -> str:
    """Redact a text, and hide its digests too: one would confirm a guess at a secret."""
    return _DIGEST.sub(lambda digest: hide(digest[0]), redact(text))


def _masked_words(words: Sequence[str]) -> list[str]:
    """Redact each word together with the one before it, which may be its flag."""
    pairs = zip(map(_masked, ["", *words]), words, strict=False)
    return [_masked(f"{before} {word}").removeprefix(f"{before} ") for before, word in pairs]


@cache
def _abridged(script: str) -> str:
    """Replace the text of each of kubehop's shell files by its name."""
    for package in ("kubehop.host", "kubehop.kubeadm"):
        for file in (files(package) / "shell").iterdir():
            name = "" if file.name == "lib.sh" else f"<{file.name}>"
            script = script.replace(file.read_text(), name)
    return script.strip()
