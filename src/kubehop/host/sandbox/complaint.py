"""Find, in all that a program printed, the reason why it exited."""

import re

from kubehop.host.transport import last_lines

# Pages of usage or a stack follow these.
_BEFORE_NOISE = re.compile(
    r"^(?:Error: |panic: |F\d{4} .*?\] |"
    r"(?=flag (?:provided|needs)|invalid (?:boolean )?value ))(.*)",
    re.MULTILINE,
)
# A goroutine, such as that of OIDC, can still log after these.
_BLOCK = re.compile(r'"command failed" err=<\n((?:\t.*\n)+) >')
_FAILED = re.compile(r'"command failed" (err=.*)')
_FIELD = re.compile(r'(?:\berr=|"err(?:or)?":)"((?:[^"\\]|\\.)*)"')
_KLOG_HEADER = re.compile(r"^[EF]\d{4} .*?\] ")
_WHOLE_FILE = re.compile(r"(?<=is missing) in '.*", re.DOTALL)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{20,}+=*")
_WORDS = re.compile(r"(?:/|[A-Z]{0,5}[a-z]{2,}+|[A-Z]{2,5}+|k8s|v?\d{1,4}+)++=?")


def complaint_in(output: str) -> str:
    """Return the error as one line. It is empty if the program printed nothing."""
    if block := _BLOCK.search(output):
        entry = block[1]
    elif fatal := _BEFORE_NOISE.search(output) or _FAILED.search(output):
        entry = fatal[1]
    else:
        entry = output.strip().rpartition("\n")[2]
    if field := _FIELD.search(entry):
        entry = field[1].replace('\\"', '"').replace("\\n", " ")
    # Of a config with no `kind`, Kubernetes quotes every line, and so any key.
    entry = _WHOLE_FILE.sub("", _KLOG_HEADER.sub("", entry))
    return last_lines(_BASE64.sub(_unless_words, " ".join(entry.split())), 1)


def _unless_words(run: re.Match[str]) -> str:
    """Hide what may be a key. A parser quotes the piece of a file that it does not understand."""
    return run[0] if _WORDS.fullmatch(run[0]) else "..."
