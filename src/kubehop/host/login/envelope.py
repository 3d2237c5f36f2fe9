"""How a script gets past a login shell and sudo, and how its output is told from theirs."""

import secrets
import shlex
from collections.abc import Sequence

from kubehop.errors import RefusedError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
_MAX_NOISE = 2**16

# One mark is printed when the script starts, past sudo. The other comes even if sudo refused.
_PREAMBLE = r"""
set -- env "PATH={path}${{PATH:+:$PATH}}" \
  sh -c 'printf "\001$0("; printf "\001$0(" >&2; exec sh -c "$@"' {token} {words}
[ "$(id -u)" = 0 ] || set -- sudo {asking} -- "$@"
"$@"
status=$?
printf '\001{token})'; printf '\001{token})' >&2
exit $status
"""
_PLAIN = """sh -c 'eval "$({read})"'"""
# For sudo's requiretty. `script` gives it a terminal, and the three streams go around that.
_ON_TERMINAL = (
    "sh -c 'exec 3<&0 4>&1 5>&2 </dev/null >/dev/null; SHELL=/bin/sh exec script -qec "
    r""""exec <&3 >&4 2>&5 3<&- 4>&- 5>&-; eval \"\$({read})\"" /dev/null'"""
)


class Envelope:
    """Wraps a script: run `command`, and send `preamble` ahead of the script's input.

    bash, fish and tcsh each quote in their own way. So the login shell sees only a fixed line that
    they all read alike, and the script and its arguments travel on standard input.
    """

    def __init__(
        self, script: str, args: Sequence[str], may_prompt: bool = False, terminal: bool = False
    ) -> None:
        words = require_no_nul(shlex.join([script, "kubehop", *args]))
        token = secrets.token_hex(16)
        self.prompt = f"{token}?".encode()
        """What sudo prints on standard error each time it wants a password on standard input."""
        asking = f"-S -p '{token}?'" if may_prompt else "-n"
        preamble = _PREAMBLE.format(path=SYSTEM_PATH, token=token, words=words, asking=asking)
        self.preamble = preamble.encode(errors="surrogateescape")
        read = f"dd bs={len(self.preamble)} count=1 iflag=fullblock status=none"
        self.command = (_ON_TERMINAL if terminal else _PLAIN).format(read=read)
        self.stdout, self.stderr = (Marked(b"\x01" + token.encode()) for _ in range(2))


def require_no_nul(words: str) -> str:
    if "\0" in words:
        raise RefusedError("A command's argument holds a NUL byte, which no program can take.")
    return words


class Marked:
    """Picks what lies between two marks out of a stream. `noise` is the end of what came before."""

    def __init__(self, mark: bytes) -> None:
        self.started = self.ended = False
        self.noise = b""
        self._start, self._end = mark + b"(", mark + b")"
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        if self.ended:
            return b""
        if not self.started:
            noise, start, chunk = (self.noise + chunk).partition(self._start)
            noise, end, _ = noise.partition(self._end)
            self.noise, self.started, self.ended = noise[-_MAX_NOISE:], bool(start), bool(end)
            if not start:
                return b""
        data, mark, _ = (self._held + chunk).partition(self._end)
        self.ended, self._held = bool(mark), b""
        # A mark may be split between two chunks.
        cut = data.rfind(self._end[:1], -len(self._end))
        if not self.ended and cut >= 0 and self._end.startswith(data[cut:]):
            data, self._held = data[:cut], data[cut:]
        return data
