"""Where a setting was made, so that a finding can name the place to change."""

import re
from collections.abc import Mapping

from kubehop.model import layout
from kubehop.model.snapshot import Node

_ENVIRONMENT = (layout.KUBELET_FLAGS, "/etc/default/kubelet", "/etc/sysconfig/kubelet")
_UNIT = re.compile(r"/kubelet\.service(\.d/[^/]+\.conf)?$")
_COMMENT = re.compile(r"^[ \t]*[#;].*", re.MULTILINE)


def kubelet_files(node: Node) -> dict[str, str]:
    """By path, what the kubelet's command line may be made of."""
    files = node.machine.files if node.machine else {}
    return {
        path: file.text
        for path, file in files.items()
        if path in _ENVIRONMENT or _UNIT.search(path)
    }


def naming(files: Mapping[str, str], word: str) -> list[str]:
    """The files that hold that whole flag or gate, outside comments."""
    whole = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
    return [
        name
        for name, text in sorted(files.items())
        if word in text and whole.search(_COMMENT.sub("", text))
    ]


def kubelet_fix(node: Node, word: str) -> str:
    """For a flag or a gate on the kubelet's command line."""
    restart = "run `systemctl daemon-reload` and restart the kubelet"
    if paths := naming(kubelet_files(node), word):
        return f"Remove {word} from {' and '.join(paths)}, then {restart}."
    return f"Remove {word} where `systemctl cat kubelet` shows it, if anywhere, then {restart}."
