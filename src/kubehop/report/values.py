"""Values that need several lines: mappings and lists as YAML, and texts such as a Corefile.

Values come from nodes. Each of their lines starts with a mark, so none can pass for kubehop's own.
"""

import difflib
import json

from kubehop import yamlio
from kubehop.report.terminal import CONTINUED, Line, styled

SIGN_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def needs_block(*values: object) -> bool:
    """Say whether one of the values needs lines of its own."""
    return any(_is_text(each) or _is_collection(each) for each in values)


def block_lines(value: object, indent: int) -> list[Line]:
    """Show one value whole."""
    return [styled(f"{' ' * indent}{CONTINUED}{row}") for row in _rows(value)]


def block_diff(old: object, new: object, indent: int) -> list[Line]:
    """Show the lines that differ. YAML keeps its other lines too, since they give the structure."""
    old_rows, new_rows = _rows(old), _rows(new)
    context = 0 if _is_text(old) and _is_text(new) else len(old_rows)
    rows = list(difflib.unified_diff(old_rows, new_rows, n=context))[2:]  # After the file names.
    if not rows:  # Two texts that differ only in their line ends.
        rows = [f"-{json.dumps(old)}", f"+{json.dumps(new)}"]
    lines: list[Line] = []
    for row in rows:
        sign, text = row[0], row[1:]
        if sign == " ":
            lines.append(styled(f"{' ' * indent}{CONTINUED}{text}", "dim"))
        elif sign != "@":
            lines.append(styled(f"{' ' * indent}{sign} {text}", SIGN_STYLES[sign]))
    return lines


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\n" in value


def _is_collection(value: object) -> bool:
    return isinstance(value, dict | list | tuple) and bool(value)


def _rows(value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return value.splitlines()
    # JSON turns what YAML has no type for, such as a version, into text.
    plain = json.loads(json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace"))
    return yamlio.dump(plain).removesuffix("...\n").removesuffix("\n").split("\n")
