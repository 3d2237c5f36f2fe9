"""The shell scripts that run on nodes, and the way that files travel to and from them."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

_WORD = re.compile(rb"[!-~]*")


@cache
def script(*names: str) -> str:
    """Join lib.sh and the named scripts. `kubeadm/render` names a script of another package."""
    return "\n".join(map(source_of, ("lib", *names)))


@cache
def source_of(name: str) -> str:
    """Return one script, without lib.sh."""
    package, _, stem = name.rpartition("/")
    return (files(f"kubehop.{package or 'host'}") / "shell" / f"{stem}.sh").read_text()


def pack(contents: Mapping[str, str | bytes]) -> bytes:
    """Encode files as input for `unpack` in lib.sh. Nodes may have no tar."""
    lines = []
    for name, content in contents.items():
        if name.split() != [name] or name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"{name!r} cannot be packed")
        data = content.encode() if isinstance(content, str) else content
        field = b"=" + data if _WORD.fullmatch(data) else base64.b64encode(data)
        lines.append(name.encode() + b" " + field + b"\n")
    return b"".join([*lines, b".\n"])


def unpack(output: bytes) -> dict[str, str]:
    """Decode the "NAME BASE64" lines that a script printed."""
    lines = (line.partition(b" ") for line in output.splitlines())
    return {
        name.decode(errors="replace"): _decoded(data).decode(errors="replace")
        for name, _, data in lines
    }


def _decoded(field: bytes) -> bytes:
    return field[1:] if field.startswith(b"=") else base64.b64decode(field)
