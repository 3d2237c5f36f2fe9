"""What the rest of kubehop may ask of a node, however it is reached."""

import io
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from kubehop.diff.redact import redact
from kubehop.errors import InputError, RefusedError

MAX_OUTPUT = 64 * 2**20
MAX_STDERR = 2**20
MAX_LINE = 400


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


class CommandError(RefusedError):
    """A script ran and failed. The message leaves the script out: it may hold secrets."""

    def __init__(self, node: str, result: Result) -> None:
        stderr = last_lines(result.stderr) or "it printed no error"
        super().__init__(f"{node}: a command failed with status {result.status}: {stderr}")
        self.result = result


class Host(Protocol):
    """One node, on which scripts run as root.

    A lost connection or a timeout raises `UnreachableError`, and the next call reconnects.
    """

    name: str

    async def run(
        self,
        script: str,
        *args: str,
        stdin: bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
    ) -> Result:
        """Run `sh -c SCRIPT kubehop ARGS...` as root.

        To the script, a connection lost during an upload looks like the end of its input, so it
        must check a size or a digest before it uses what it read.
        """

    def stream(self, script: str, *args: str) -> AsyncGenerator[bytes, None]:
        """Yield the script's output as it comes, with no limit on size or time."""

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        """Fetch a port's DER certificate by way of the node. None if the node will not relay."""


class Transport(Protocol):
    """A way to reach the nodes of one cluster. `observe/connection.py` chooses it."""

    works_without_api: bool
    """Whether nodes can be reached while the API server is down."""
    local_node: str | None
    """The node that kubehop itself runs on, if any."""

    def host(self, name: str, address: str | None) -> Host:
        """Return the node's `Host`. It connects when it is first used."""

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        """Return the nodes that the inventory lacks, and its hosts that are no node."""

    def listed(self) -> list[tuple[str, str | None]]:
        """Return the name and address of each host of the inventory."""

    async def why_unusable(self) -> str:
        """Say why no node at all can be reached, if that is known before trying one."""


def opened_input(stdin: bytes | Path) -> BinaryIO:
    try:
        return stdin.open("rb") if isinstance(stdin, Path) else io.BytesIO(stdin)
    except OSError as error:
        raise InputError(f"Cannot read {stdin!s}: {error.strerror}. Check the path.") from None


async def gathered(node: str, chunks: AsyncIterator[bytes]) -> bytes:
    """Join a script's output, or refuse it if it is too large."""
    output = bytearray()
    async for chunk in chunks:
        output += chunk
        if len(output) > MAX_OUTPUT:
            raise RefusedError(
                f"{node}: a command printed over {MAX_OUTPUT // 2**20} MiB. "
                "Look on the node for an oversized file."
            )
    return bytes(output)


def last_lines(text: str, count: int = 8) -> str:
    """Return the end of another machine's output, short and safe to print."""
    whole = [line.strip() for line in text.splitlines() if line.strip()][-count:]
    lines = (shortened(line, MAX_LINE) for line in whole)
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def shortened(text: str, limit: int) -> str:
    """Cut a long message without leaving half a secret, which redaction could not recognize.

    The secrets that are known by now are hidden first. For the others, the cut is between words.
    """
    if len(text) <= limit:
        return text
    start = redact(text[: 4 * limit])[:limit]
    last_break = max(start.rfind(sign) for sign in ' \n"')
    return f"{start[: last_break + 1]}..."
