"""`--record`: one text file that tells people what each run of a campaign did."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from kubehop.diff.redact import redact
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.host.whoami import operator
from kubehop.steps.context import Run


@contextmanager
def on_record(run: Run, purpose: str) -> Iterator[None]:
    """Add the run's start and end to the record.

    The start is written at once, so that a run that is killed shows too.
    """
    if not (path := run.limits.record):
        yield
        return
    try:
        _append(path, ["", f"{_now()}  {operator()} starts: {purpose}"])
    except OSError as error:
        raise RefusedError(
            f"Cannot write {path}: {error.strerror}. Choose another --record."
        ) from None
    end = ["was cut off"]
    try:
        yield
        end = ["is done"]
    except KubehopError as error:
        verb = "has paused" if isinstance(error, PausedError) else "has failed"
        end = [verb, *(f"  {line}" for line in str(error).splitlines())]
        raise
    finally:
        try:
            _append(path, [*_states(run), f"{_now()}  it {end[0]}", *end[1:]])
        except OSError as error:
            run.access.warn("", f"{path} lacks this run's end: {error.strerror}")


def _states(run: Run) -> Iterator[str]:
    subjects: dict[str, list[str]] = {}
    for subject, state in run.ledger.states.items():
        subjects.setdefault(state, []).append(subject)
    for state, names in subjects.items():
        text = f"{state}: {', '.join(sorted(names))}"
        yield from textwrap.wrap(
            text, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )


def _append(path: Path, lines: list[str]) -> None:
    with path.open("a", encoding="utf-8", errors="replace") as file:
        for line in lines:
            margin = line[: len(line) - len(line.lstrip(" "))]
            file.write(f"{margin}{last_lines(redact(line), 1)}\n")


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
