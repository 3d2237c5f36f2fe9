"""Where a setting was made, so that a finding can name the place to change."""

import re
from collections.abc import Mapping

from kubehop.diff.kubelet_overrides import drop_in_paths
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node

_COMMENT = re.compile(r"^[ \t]*[#;].*", re.MULTILINE)


def kubelet_files(node: Node) -> dict[str, str]:
    """Return, by path, the text of each file that may add to the kubelet's command line."""
    files = node.machine.files if node.machine else {}
    configs = {layout.KUBELET_CONFIG, layout.INSTANCE_CONFIG, node.kubelet_config_path}
    configs |= set(drop_in_paths(node))
    return {
        path: file.text
        for path, file in files.items()
        if path not in configs and not path.startswith((layout.MANIFESTS, layout.HOME))
    }


def naming(files: Mapping[str, str], word: str) -> list[str]:
    """List the files that hold that whole flag or gate, outside comments."""
    whole = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
    return [
        name
        for name, text in sorted(files.items())
        if word in text and whole.search(_COMMENT.sub("", text))
    ]


def kubelet_fix(node: Node, word: str) -> str:
    """Say how to remove a flag or a gate from the kubelet's command line or drop-ins."""
    restart = "run `systemctl daemon-reload` and restart the kubelet"
    texts = {path: node.text(path) or "" for path in drop_in_paths(node)}
    if paths := naming(kubelet_files(node) | texts, word):
        return f"Remove {word} from {' and '.join(paths)}, then {restart}."
    return f"Remove {word} where `systemctl cat kubelet` shows it, if anywhere, then {restart}."
