"""Lines for people. What other machines said is only ever text here."""

import json
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.text import Text

from kubehop.diff.redact import redact
from kubehop.diff.redact.vault import MARKER, vault

Line = Text | str

_NAMED = 8
_CONTINUED = "| "
"""Marks the further lines of one text, so that none can pass for a line of kubehop's own."""


def show(lines: Iterable[Line], *, error: bool = False) -> None:
    console = Console(file=sys.stderr if error else sys.stdout, soft_wrap=True, highlight=False)
    for line in lines:
        for row in [line] if isinstance(line, Text) else passage(line):
            console.print(
                _revealed(row) if vault().shows_secrets and console.file.isatty() else row
            )


def _revealed(line: Text) -> Text:
    """The line with each secret in the place and the style of its marker."""
    edges = [edge for marker in MARKER.finditer(line.plain) for edge in marker.span()]
    pieces = list(line.divide(edges))
    for at in range(1, len(pieces), 2):
        style = pieces[at].spans[0].style if pieces[at].spans else ""
        pieces[at] = Text.assemble((one_line(vault().reveal(pieces[at].plain)), style))
    return Text.assemble(*pieces)


def write(text: str, *, error: bool = False) -> None:
    """Print a document or a question as it is. A terminal gets no control characters."""
    stream = sys.stderr if error else sys.stdout
    stream.write(printable(text) if stream.isatty() else text)
    stream.flush()


def styled(text: str, style: str = "") -> Text:
    """Exactly one line, without secrets. The style is a span, so that `+` does not spread it."""
    return Text.assemble((one_line(redact(text)), style))


def passage(text: str, style: str = "", indent: int = 2) -> list[Text]:
    """A text that may have several lines, such as an error, without wrapping."""
    first, *rest = redact(text).rstrip("\n").split("\n")
    marked = (f"{' ' * indent}{_CONTINUED}{line}".rstrip() for line in rest)
    return [styled(line, style) for line in (first, *marked)]


def one_line(text: str) -> str:
    """With line breaks and control characters spelled out, as in `\\n`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c == "\t" else ascii(c)[1:-1] for c in text)


def printable(text: str) -> str:
    """Without the control characters that could drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def heading(text: str) -> list[Line]:
    return ["", styled(text, "bold")]


def paragraph(text: str, indent: int = 2, style: str = "") -> list[Line]:
    """Wrapped to 80 columns. What follows a line break in the text is marked."""
    lines: list[Line] = []
    for number, part in enumerate(redact(text).strip("\n").split("\n")):
        margin = " " * indent + (_CONTINUED if number else "")
        wrapped = textwrap.wrap(
            one_line(part),
            80,
            initial_indent=margin,
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [styled(line, style) for line in wrapped]
    return lines


def table(rows: Sequence[Sequence[object]], indent: int = 0, header: bool = False) -> list[Line]:
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [styled(line, "bold" if header and not at else "") for at, line in enumerate(lines)]


def names(nodes: Collection[str]) -> str:
    more = len(nodes) - _NAMED
    listed = one_line(", ".join(list(nodes)[:_NAMED]))
    return f"{listed} and {more:,} more" if more > 0 else listed


def value(shown: object) -> str:
    if shown is None:
        return "(none)"
    if isinstance(shown, str) and shown.isprintable() and shown:
        return shown
    return json.dumps(shown, default=str)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
