"""The pieces of all text for people. Text from nodes cannot drive the terminal or forge a line."""

import json
import math
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence

from rich.console import Console
from rich.text import Text

from kubehop.diff.redact import redact
from kubehop.diff.redact.vault import MARKER, vault
from kubehop.model.text import listed

Line = Text | str
"""One line of output, with or without styles."""

_NAMED = 8
CONTINUED = "| "
"""Marks the further lines of one text, so that none can pass for a line of kubehop's own."""


def show(lines: Iterable[Line], *, error: bool = False) -> None:
    """Print lines to standard output, or to standard error."""
    console = Console(file=sys.stderr if error else sys.stdout, soft_wrap=True, highlight=False)
    for line in lines:
        for row in [line] if isinstance(line, Text) else passage(line):
            console.print(
                _revealed(row) if vault().shows_secrets and console.file.isatty() else row
            )


def _revealed(line: Text) -> Text:
    """Return the line with each secret in the place and the style of its marker."""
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
    """Make exactly one line, without secrets. The style is a span, so `+` does not spread it."""
    return Text.assemble((one_line(redact(text)), style))


def passage(text: str, style: str = "", indent: int = 2) -> list[Text]:
    """Split a text, such as an error, into marked lines without wrapping it."""
    first, *rest = redact(text).rstrip("\n").split("\n")
    marked = (f"{' ' * indent}{CONTINUED}{line}".rstrip() for line in rest)
    return [styled(line, style) for line in (first, *marked)]


def one_line(text: str) -> str:
    """Spell out line breaks and control characters, as in `\\n`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c == "\t" else ascii(c)[1:-1] for c in text)


def printable(text: str) -> str:
    """Remove the control characters that could drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def heading(text: str) -> list[Line]:
    return ["", styled(text, "bold")]


def paragraph(text: str, indent: int = 2, style: str = "") -> list[Line]:
    """Wrap a text to 80 columns. What follows a line break in the text is marked."""
    lines: list[Line] = []
    for number, part in enumerate(redact(text).strip("\n").split("\n")):
        margin = " " * indent + (CONTINUED if number else "")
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


def labelled(rows: Mapping[str, Sequence[str]]) -> list[Line]:
    """Put each label in a left column, and its texts beside it, wrapped."""
    margin = 2 + max(map(len, rows)) + 2
    lines: list[Line] = []
    for label, texts in rows.items():
        first, *rest = (line for text in texts for line in paragraph(one_line(text), margin))
        lines += [styled(f"  {label}".ljust(margin), "cyan") + styled(str(first).lstrip()), *rest]
    return lines


def table(rows: Sequence[Sequence[object]], indent: int = 0, header: bool = False) -> list[Line]:
    """Align the cells in columns. With `header`, the first row is bold."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [styled(line, "bold" if header and not at else "") for at, line in enumerate(lines)]


def names(nodes: Collection[str]) -> str:
    """List the first few names on one line, and count the rest."""
    return one_line(listed(nodes, _NAMED))


def value(shown: object) -> str:
    """Spell a value on one line. `values.py` has the form for mappings and lists."""
    if shown is None:
        return "(none)"
    if isinstance(shown, str) and shown.isprintable() and shown:
        return shown
    return json.dumps(shown, default=str)


def rough_time(seconds: float) -> str:
    """Spell an estimate, rounded up to minutes, as in "about 1 h 5 min"."""
    if seconds < 60:
        return "under a minute"
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"about {hours} h {minutes} min" if hours else f"about {minutes} min"


def count(number: int, noun: str) -> str:
    """Put a number before a noun, in the plural unless it is 1."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
