"""Run the programs that the lab is made of."""

import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from kubehop.errors import RefusedError

Word = str | Path


class LabError(RefusedError):
    """The lab could not be built, booted or reached."""


def attempt(
    *argv: Word,
    stdin: str | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command and capture its output, whatever its exit code."""
    words = [str(word) for word in argv]
    try:
        return subprocess.run(
            words,
            input=stdin or "",
            env=env,
            cwd=cwd,
            timeout=timeout,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise LabError(
            f"`{shlex.join(words)}` took over {timeout} s. Check the machine's load."
        ) from None
    except OSError as error:
        raise LabError(f"Cannot run {words[0]}: {error.strerror}. Install it.") from None


def output(done: subprocess.CompletedProcess[str], what: str | None = None) -> str:
    """Return what a command printed. If it failed, raise an error with its last lines."""
    if done.returncode:
        last_words = "\n".join((done.stdout + done.stderr).splitlines()[-20:])
        command = what or shlex.join(done.args)
        raise LabError(f"{command} failed with exit code {done.returncode}:\n{last_words}")
    return done.stdout


def run(*argv: Word, stdin: str | None = None) -> str:
    """Run a command that must succeed."""
    return output(attempt(*argv, stdin=stdin))


def wait_for(pending: Callable[[], str | None], seconds: float, pause: float = 0.2) -> None:
    """Ask `pending` what is still awaited, until it names nothing."""
    deadline = time.monotonic() + seconds
    while awaited := pending():
        if time.monotonic() > deadline:
            raise LabError(f"Waited {seconds} s for {awaited}. Check the machine's load and disk.")
        time.sleep(pause)
