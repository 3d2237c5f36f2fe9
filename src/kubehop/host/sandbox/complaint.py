"""Find, in all that a program printed, the reason why it exited."""

import re

from kubehop.host.transport import last_lines

# Pages of usage or a stack follow these.
_BEFORE_NOISE = re.compile(
    r"^(?:Error: |panic: |F\d{4} .*?\] |"
    r"(?=flag (?:provided|needs)|invalid (?:boolean )?value ))(.*)",
    re.MULTILINE,
)
_BLOCK = re.compile(r"err=<\n((?:\t.*\n)+) >\s*\Z")
_FIELD = re.compile(r'(?:\berr=|"err(?:or)?":)"((?:[^"\\]|\\.)*)"')
_KLOG_HEADER = re.compile(r"^[EF]\d{4} .*?\] ")
_WHOLE_FILE = re.compile(r"(?<=is missing) in '.*", re.DOTALL)


def complaint_in(output: str) -> str:
    """Return the error as one line. It is empty if the program printed nothing."""
    if block := _BLOCK.search(output):
        entry = block[1]
    elif fatal := _BEFORE_NOISE.search(output):
        entry = fatal[1]
    else:
        entry = output.strip().rpartition("\n")[2]
    if field := _FIELD.search(entry):
        entry = field[1].replace('\\"', '"').replace("\\n", " ")
    # Of a config with no `kind`, Kubernetes quotes every line, and so any key.
    entry = _WHOLE_FILE.sub("", _KLOG_HEADER.sub("", entry))
    return last_lines(" ".join(entry.split()), 1)
