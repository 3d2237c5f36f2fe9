"""Lines for people. What other machines said is only ever text here."""

import json
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.text import Text

Line = Text | str

_NAMED = 8


def show(lines: Iterable[Line], *, error: bool = False) -> None:
    console = Console(file=sys.stderr if error else sys.stdout, soft_wrap=True, highlight=False)
    for line in lines:
        console.print(line if isinstance(line, Text) else styled(line))


def write(text: str, *, error: bool = False) -> None:
    """Print a document or a question as it is. A terminal gets no control characters."""
    stream = sys.stderr if error else sys.stdout
    stream.write(printable(text) if stream.isatty() else text)
    stream.flush()


def styled(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style))  # As a span, so that `+` does not spread it.


def printable(text: str) -> str:
    """Without the control characters that could drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def heading(text: str) -> list[Line]:
    return ["", styled(text, "bold")]


def paragraph(text: str, indent: int = 2, style: str = "") -> list[Line]:
    margin = " " * indent
    return [
        styled(line, style)
        for part in text.splitlines()
        for line in textwrap.wrap(
            part,
            80,
            initial_indent=margin,
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def table(rows: Sequence[Sequence[object]], indent: int = 0, header: bool = False) -> list[Line]:
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [styled(line, "bold" if header and not at else "") for at, line in enumerate(lines)]


def names(nodes: Collection[str]) -> str:
    more = len(nodes) - _NAMED
    return ", ".join(list(nodes)[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def value(shown: object) -> str:
    if shown is None:
        return "(none)"
    if isinstance(shown, str) and shown.isprintable() and shown:
        return shown
    return json.dumps(shown, default=str)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
