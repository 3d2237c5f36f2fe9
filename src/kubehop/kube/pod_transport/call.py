"""One script's way into a pod, and the proof that its result has arrived whole. See call.sh."""

import hashlib
import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from kubehop.errors import RefusedError
from kubehop.host.login.envelope import Marked, require_no_nul
from kubehop.host.scripts import source_of
from kubehop.host.transport import MAX_STDERR, last_lines
from kubehop.kube.exec import Channel
from kubehop.kube.pod_transport.manifest import ON_HOST

_OUTCOME = 3 + 64
"""The bytes of the exit status and the digest."""


class _Status(msgspec.Struct):
    reason: str = ""


class Call:
    """Run its command, send `preamble` and then the input, and `feed` it all that comes back."""

    def __init__(self, node: str, script: str, args: Sequence[str], length: int) -> None:
        token = secrets.token_hex(16)
        words = require_no_nul(shlex.join([token, str(length), script, *args]))
        # In braces, so that a preamble that is cut short does not run at all.
        text = f'{{\nset -- "$1" {words}\n{source_of("kube.pod_transport/call")}}}\n'
        self.preamble = text.encode(errors="surrogateescape")
        self._node = node
        self._stdout, self._stderr = (Marked(b"\x01" + token.encode()) for _ in range(2))
        self._digest = hashlib.sha256()
        self._errors = b""

    def command_in(self, pod: str) -> list[str]:
        """Return the command. It travels in the URL, so it holds nothing of the script.

        It leaves the pod's cgroup, because a pod that asks for no CPU gets almost none on a busy
        node. It holds no `$`, which systemd may expand.
        """
        read = f"dd bs={len(self.preamble)} count=1 iflag=fullblock status=none"
        shell = f"exec 3<&0; {read} | sh -s {pod}"
        return [*ON_HOST, "systemd-run", "--scope", "--quiet", "sh", "-c", shell]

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
        elif channel == Channel.STATUS and data:
            self._refuse_if_never_started(data)
        return b""

    def outcome(self) -> tuple[int, str]:
        """Return the exit status and standard error. Call it once the call has ended."""
        stderr, outcome = self._errors[:-_OUTCOME], self._errors[-_OUTCOME:]
        status, digest = outcome[:3], outcome[3:]
        if not status.isdigit() or digest != self._digest.hexdigest().encode():
            raise ConnectionError("its output did not arrive whole")
        return int(status), stderr.decode(errors="replace")

    def _refuse_if_never_started(self, status: bytes) -> None:
        """Exec's own status proves no success: it says so too when a kubelet restarts."""
        complaint = last_lines(self._stderr.noise.decode(errors="replace"), 2)
        with suppress(msgspec.DecodeError):
            exited = msgspec.json.decode(status, type=_Status).reason == "NonZeroExitCode"
            if exited and complaint and not self._stderr.started:
                raise RefusedError(
                    f"{self._node}: its pod cannot run a command on the node ({complaint}). "
                    "Check that the node has systemd and util-linux, or use --transport ssh."
                )
