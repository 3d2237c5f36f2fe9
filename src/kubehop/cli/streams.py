"""Standard output and error, which may go away: a closed pipe, a full disk or a hang-up.

None of these raises where something is printed, since that may be in the middle of a step.
The text is dropped, and a run is asked to pause.
"""

import errno
import io
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_HANG_UP = "The terminal has hung up."


class _Stream:
    """Stands in for sys.stdout or sys.stderr, and keeps a failure instead of raising it."""

    def __init__(self, title: str, file: TextIO | None, on_loss: Callable[[str], object]) -> None:
        self._title, self._on_loss = title, on_loss
        self._file = file or io.StringIO()  # Python has None for a stream closed with `>&-`.
        self._is_terminal = self._file.isatty()
        self._lost = False
        self.failure = ""
        """Why text was lost that somebody wanted. A reader that has left is no failure."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        encoding = self._file.encoding or "utf-8"
        try:
            self._file.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._file.flush()
        except OSError as error:
            self._lose(error.errno or errno.EIO)
        return len(text)

    def probe(self) -> None:
        """Notice that the reader has left, without writing."""
        with suppress(io.UnsupportedOperation):
            poll = select.poll()
            poll.register(self._file.fileno(), select.POLLERR)
            if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0)):
                self._lose(errno.EPIPE)

    def _lose(self, code: int) -> None:
        if self._lost:
            return
        self._lost = True
        # What is still buffered, and what child processes print from now on, must not fail too.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._file.fileno())
        if self._is_terminal and code in (errno.EIO, errno.EPIPE):
            self._on_loss(_HANG_UP)
        elif code in (errno.EPIPE, errno.ECONNRESET):
            self._on_loss(f"The pipe of {self._title} was closed.")
        else:
            self.failure = f"Cannot write to {self._title}: {os.strerror(code)}."
            self._on_loss(self.failure)


class Streams:
    """Guards this process's standard output and error while a command runs."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.loss = ""
        """Why the operator no longer sees the output. Empty while all is well."""
        self._streams: list[_Stream] = []
        self._pause: Callable[[str], bool] = lambda _: False
        self._hung_up = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        self._reset()
        out: Any = _Stream("standard output", sys.stdout, self._lose)
        err: Any = _Stream("standard error", sys.stderr, self._lose)
        self._streams = [out, err]
        earlier = signal.getsignal(signal.SIGHUP)
        if earlier != signal.SIG_IGN:  # As under nohup, whose user wants the run to go on.
            signal.signal(signal.SIGHUP, self._hang_up)
        try:
            with redirect_stdout(out), redirect_stderr(err):
                yield
        finally:
            # A hang-up brings several signals, and a late one must not replace the exit code.
            signal.signal(signal.SIGHUP, signal.SIG_IGN if self._hung_up else earlier)

    @property
    def output_failure(self) -> str:
        """Why the command's result is incomplete, if it is."""
        return self._streams[0].failure

    def on_loss(self, pause: Callable[[str], bool]) -> None:
        """Call `pause` with the reason, at once if there is one. It says if a run has begun."""
        self._pause = pause
        if self.loss:
            pause(self.loss)

    def probe(self) -> None:
        for stream in self._streams:
            stream.probe()

    def _lose(self, reason: str) -> bool:
        self.loss = self.loss or reason
        return self._pause(self.loss)

    def _hang_up(self, *_: object) -> None:
        if self._hung_up:
            return
        self._hung_up = True
        if not self._lose(_HANG_UP):
            raise KeyboardInterrupt


streams = Streams()
