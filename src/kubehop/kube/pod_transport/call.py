"""One script's way into a pod, and the proof that its result has arrived whole. See call.sh."""

import hashlib
import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from kubehop.errors import RefusedError
from kubehop.host.login.envelope import Marked, require_no_nul
from kubehop.host.transport import MAX_STDERR, last_lines
from kubehop.kube.exec import Channel

_OUTCOME = 3 + 64
"""The bytes of the exit status and the digest."""


class NotStartedError(RefusedError):
    """The node's runtime or systemd did not start the shell. Either may be restarting."""


class _Status(msgspec.Struct):
    reason: str = ""
    message: str = ""


class Call:
    """Send `header`. Once it `is_awaited`, send `words` and the input. `feed` it all answers.

    Until the words are sent nothing has run, so the header may be offered to another shell.
    """

    def __init__(self, script: str, args: Sequence[str], length: int) -> None:
        token = secrets.token_hex(16)
        words = require_no_nul(shlex.join([str(length), script, *args]))
        self.words = f"{words}\n}}".encode(errors="surrogateescape")
        self.header = f"kubehop {token} {len(self.words):9}".encode()
        self._stdout, self._stderr = (Marked(b"\x01" + token.encode()) for _ in range(2))
        self._digest = hashlib.sha256()
        self._errors = b""

    @property
    def is_awaited(self) -> bool:
        return self._stdout.started and self._stderr.started

    @property
    def has_ended(self) -> bool:
        return self._stdout.ended and self._stderr.ended

    def feed(self, channel: int, data: bytes) -> bytes:
        """Take one message, and return the script's standard output in it."""
        if channel == Channel.STDOUT:
            self._digest.update(output := self._stdout.feed(data))
            return output
        if channel == Channel.STDERR:
            self._errors = (self._errors + self._stderr.feed(data))[-MAX_STDERR:]
        elif channel == Channel.STATUS and data and not self.is_awaited:
            raise NotStartedError(self._why_not_started(data))
        return b""

    def outcome(self) -> tuple[int, str]:
        """Return the exit status and standard error. Call it once the call has ended.

        Exec's own status proves no success: it says so too when a kubelet restarts.
        """
        stderr, outcome = self._errors[:-_OUTCOME], self._errors[-_OUTCOME:]
        status, digest = outcome[:3], outcome[3:]
        if not status.isdigit() or digest != self._digest.hexdigest().encode():
            raise ConnectionError("its output did not arrive whole")
        return int(status), stderr.decode(errors="replace")

    def _why_not_started(self, data: bytes) -> str:
        status = _Status()
        with suppress(msgspec.DecodeError):
            status = msgspec.json.decode(data, type=_Status)
        said = last_lines(self._stderr.noise.decode(errors="replace") or status.message, 2)
        needed = "systemd and util-linux" if status.reason == "NonZeroExitCode" else "a runtime"
        return (
            f"it ended with {said or 'no error'!r}. "
            f"Check that the node has {needed} in working order, or use --transport ssh."
        )
