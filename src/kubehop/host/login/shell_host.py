"""Running scripts as root through a shell, wherever that shell was started."""

import asyncio
import io
import os
import re
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from kubehop.errors import RefusedError
from kubehop.host.login.envelope import Envelope
from kubehop.host.login.sudo import SudoPassword
from kubehop.host.transport import (
    MAX_STDERR,
    CommandError,
    Result,
    gathered,
    last_lines,
    opened_input,
)

CHUNK = 2**18
SSH_FAILED = 255
# sudo says so only after the right password.
_NO_RIGHTS = re.compile(b"not in the sudoers|is not allowed to")
_NO_TERMINAL = re.compile(rb"sudo: .*\btty\b")  # The word stays in most of sudo's translations.


class Reader(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...
    def write_eof(self) -> None: ...
    def close(self) -> None: ...
    async def drain(self) -> None: ...


class Shell(NamedTuple):
    stdin: Writer
    stdout: Reader
    stderr: Reader
    status: Callable[[], Awaitable[int]]


class ShellHost(ABC):
    def __init__(self, name: str, password: SudoPassword | None) -> None:
        self.name = name
        self._password = password
        self._needs_terminal = False

    @abstractmethod
    def _shell(self, command: str, timeout: float | None) -> AbstractAsyncContextManager[Shell]:
        """Start the command, and end it on the way out if it still runs."""

    async def run(
        self,
        script: str,
        *args: str,
        stdin: bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
    ) -> Result:
        session = _Session(self.name, script, args, self._password, self._needs_terminal)
        with opened_input(stdin) as source:
            async with (
                self._shell(session.envelope.command, timeout) as shell,
                aclosing(session.output(shell, source)) as chunks,
            ):
                stdout = await gathered(self.name, chunks)
        if session.lacked_terminal:
            self._needs_terminal = True
            return await self.run(script, *args, stdin=stdin, timeout=timeout, check=check)
        result = session.result(stdout)
        if check and result.status:
            raise CommandError(self.name, result)
        return result

    async def stream(self, script: str, *args: str) -> AsyncGenerator[bytes, None]:
        while True:
            session = _Session(self.name, script, args, self._password, self._needs_terminal)
            async with (
                self._shell(session.envelope.command, None) as shell,
                aclosing(session.output(shell, io.BytesIO())) as chunks,
            ):
                async for chunk in chunks:
                    yield chunk
            if not session.lacked_terminal:
                break
            self._needs_terminal = True
        if (result := session.result(b"")).status:
            raise CommandError(self.name, result)


class _Session:
    """One script's input, output and outcome."""

    def __init__(
        self,
        node: str,
        script: str,
        args: Sequence[str],
        password: SudoPassword | None,
        terminal: bool,
    ) -> None:
        self.envelope = Envelope(script, args, password is not None, terminal)
        self._node, self._password, self._terminal = node, password, terminal
        self._stderr = b""
        self._status = 0
        self._heard = asyncio.Event()
        self._refusal: RefusedError | None = None

    @property
    def lacked_terminal(self) -> bool:
        """Whether sudo refused because of `requiretty`, which another try can meet."""
        stderr = self.envelope.stderr
        return not (self._terminal or stderr.started) and bool(_NO_TERMINAL.search(stderr.noise))

    async def output(self, shell: Shell, source: BinaryIO) -> AsyncGenerator[bytes, None]:
        sending = asyncio.create_task(self._send(source, shell.stdin))
        listening = asyncio.create_task(self._keep_errors(shell.stderr))
        try:
            while chunk := await shell.stdout.read(CHUNK):
                if data := self.envelope.stdout.feed(chunk):
                    yield data
            await listening
            self._status = await shell.status()
            if self._status == SSH_FAILED and not self.envelope.stdout.ended:
                raise ConnectionError("the connection was lost")
        finally:
            sending.cancel()
            listening.cancel()
            await asyncio.gather(sending, listening, return_exceptions=True)

    def result(self, stdout: bytes) -> Result:
        out, err = self.envelope.stdout, self.envelope.stderr
        if out.started:
            return Result(self._status, stdout, self._stderr.decode(errors="replace"))
        if self._refusal:
            raise self._refusal
        noise = (err.noise or out.noise).replace(self.envelope.prompt, b"")
        last_output = last_lines(noise.decode(errors="replace"), 2)
        if "sudo" in last_output or _NO_RIGHTS.search(noise):
            raise RefusedError(
                f"{self._node}: cannot become root ({last_output}). Pass --ask-sudo-password, "
                "give this user sudo with NOPASSWD, or log in as root with --ssh-user."
            )
        raise ran_no_command(self._node, last_output or f"status {self._status}")

    async def _send(self, source: BinaryIO, stdin: Writer) -> None:
        stderr = self.envelope.stderr

        async def type_in(line: bytes) -> bool:
            stdin.write(line)
            await self._hear(prompts=2)
            return stderr.started or bool(_NO_RIGHTS.search(stderr.noise))

        stdin.write(self.envelope.preamble)
        try:
            # sudo and the script read the same input, so each gets its part only when it asks.
            if self._password and await self._hear(prompts=1):
                await self._password.offer(self._node, type_in)
            while chunk := source.read(CHUNK):
                stdin.write(chunk)
                await stdin.drain()
        except RefusedError as error:
            self._refusal = error
        stdin.write_eof()

    async def _hear(self, prompts: int) -> bool:
        """Wait until sudo has asked that often. False if the script starts or sudo ends first."""
        stderr = self.envelope.stderr
        while not (stderr.started or stderr.ended):
            if stderr.noise.count(self.envelope.prompt) >= prompts:
                return True
            self._heard.clear()
            await self._heard.wait()
        return False

    async def _keep_errors(self, stderr: Reader) -> None:
        while chunk := await stderr.read(CHUNK):
            self._stderr = (self._stderr + self.envelope.stderr.feed(chunk))[-MAX_STDERR:]
            self._heard.set()


def ran_no_command(node: str, last_output: str) -> RefusedError:
    return RefusedError(
        f"{node}: the login ran no command ({last_output}). "
        "Check that the account has a shell, or choose another with --ssh-user."
    )


def describe(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, socket.gaierror):
        return "the name does not resolve"
    return os.strerror(error.errno) if error.errno else last_lines(str(error), 1)
