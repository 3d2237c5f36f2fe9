"""What a run's ssh processes leave behind, and how it ends with kubehop, even after a kill."""

import os
import re
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from kubehop.errors import RefusedError

# Each script reads a pipe whose other end only kubehop holds, so the read ends when kubehop does.
_REMOVE_FOLDER = 'read -r _; sleep 1; rm -rf -- "$1"'
_END_GROUP = 'exec 3<&0; { read -r _ <&3; kill 0; } & exec "$@" </dev/null 3<&-'


class Scratch:
    """A private folder for sockets and logs."""

    def __init__(self) -> None:
        # A socket's path is short, and ssh reads some characters in it as tokens.
        usual = tempfile.gettempdir()
        parent = usual if re.fullmatch(r"[\w/.-]{1,55}", usual, re.ASCII) else "/tmp"
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="kubehop-", dir=parent))
        except OSError as error:
            raise RefusedError(f"Cannot write to {parent}: {error.strerror}. Set TMPDIR.") from None
        self._numbers = count(1)
        self.lifeline, self._held_end = os.pipe()
        self._remover = subprocess.Popen(
            ["sh", "-c", _REMOVE_FOLDER, "sh", self.folder],
            stdin=self.lifeline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def new_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def remove(self) -> None:
        self._remover.kill()
        self._remover.wait()
        os.close(self._held_end)
        os.close(self.lifeline)
        shutil.rmtree(self.folder, ignore_errors=True)


def ending_with_kubehop(*argv: str) -> list[str]:
    """Wrap a command. Start it in a session of its own, with the `lifeline` as its input."""
    return ["sh", "-c", _END_GROUP, "sh", *argv]
