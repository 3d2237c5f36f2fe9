"""The command line that systemd will give the kubelet at its next start.

The running process does not tell: there may be none, and its files are about to change.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from kubehop.diff.shapes.argv import read_words
from kubehop.diff.shapes.flags import parse_flags
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Files, SavedFile

_UNIT = re.compile(r"\.service$|service\.d/[^/]+\.conf$")
_DIRECTIVE = re.compile(r"^[ \t]*(Environment|EnvironmentFile|ExecStart)[ \t]*=(.*)", re.MULTILINE)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))""", re.M
)
_COMMENT = re.compile(r"^[ \t]*[#;].*\n?", re.MULTILINE)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_FLAG = re.compile(r"--[\w-]+")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class KubeletCommand(NamedTuple):
    arguments: tuple[str, ...]
    environment: dict[str, str]
    environment_files: tuple[str, ...]

    def path(self, flag: str) -> str:
        """Return the absolute path that a flag names. Empty if it is not given."""
        value = parse_flags(self.arguments).get(flag, [""])[-1]
        return value and posixpath.normpath(posixpath.join("/", value))


def unit_files(node: Node) -> dict[str, str]:
    """Return the text of the kubelet's unit and drop-ins by path, in the order that they apply."""
    files = node.machine.files if node.machine else {}
    return {path: file.text for path, file in files.items() if _UNIT.search(path)}


def kubelet_command(node: Node, files: Files) -> KubeletCommand:
    """Expand the unit's ExecStart. `files` holds environment files, and any unit that changes."""
    directives: dict[str, list[str]] = {"Environment": [], "EnvironmentFile": [], "ExecStart": []}
    for path, present in unit_files(node).items():
        text = files[path].data.decode(errors="replace") if path in files else present
        for name, value in _DIRECTIVE.findall(_joined(text)):
            # An empty value clears the list.
            directives[name] = [*directives[name], value.strip()] if value.strip() else []
    pairs = (word.partition("=") for line in directives["Environment"] for word in _words(line))
    environment = {name: value for name, _, value in pairs}
    paths = tuple(path.removeprefix("-") for path in directives["EnvironmentFile"])
    for path in filter(files.__contains__, paths):
        text = _joined(files[path].data.decode("utf-8-sig", errors="replace"))
        for name, double, single, bare in _ASSIGNMENT.findall(text):
            environment[name] = double.replace('\\"', '"') or single or bare.strip()
    program, *arguments = [*_expanded(" ".join(directives["ExecStart"]), environment)] or [""]
    if posixpath.basename(program) != "kubelet":  # Only the process tells what a wrapper does.
        arguments = _running_arguments(node, files)
    return KubeletCommand(tuple(arguments), environment, paths)


def kubelet_root(node: Node) -> str:
    """Return the kubelet's --root-dir, from its files if it does not run. Empty if unset."""
    if not node.machine or "kubelet" in node.machine.processes:
        return node.kubelet_flag("--root-dir")
    files = {path: SavedFile(0, file.text.encode()) for path, file in node.machine.files.items()}
    return kubelet_command(node, files).path("--root-dir")


def config_paths(node: Node, files: Files) -> list[str]:
    """List the kubelet's config and then its drop-ins, as far as `files` holds them."""
    command = kubelet_command(node, files)
    config, folder = command.path("--config"), command.path("--config-dir")
    drop_ins = [p for p in files if folder and p.startswith(f"{folder}/") and p.endswith(".conf")]
    return [path for path in (config, *sorted(drop_ins)) if path in files]


def _running_arguments(node: Node, files: Files) -> list[str]:
    """Return the process's arguments, without the flags that leave kubeadm-flags.env."""
    process = node.machine.processes.get("kubelet") if node.machine else None
    if not process:
        return [f"--config={layout.KUBELET_CONFIG}"]
    old, path = node.text(layout.KUBELET_FLAGS) or "", layout.KUBELET_FLAGS
    new = files[path].data.decode(errors="replace") if path in files else old
    leaving = {*_FLAG.findall(old)} - {*_FLAG.findall(new)}
    words = (word for word in read_words(process.argv[1:]) if word.name not in leaving)
    return [token for word in words for token in word.tokens]


def _expanded(command: str, environment: dict[str, str]) -> Iterator[str]:
    """Expand variables as systemd does: `$NAME` gives several words, `${NAME}` stays in one."""
    for word in _words(command):
        if re.fullmatch(r"\$\w+", word):
            yield from _words(environment.get(word[1:], ""))
        else:
            yield _VARIABLE.sub(lambda match: environment.get(match[1], ""), word)


def _joined(text: str) -> str:
    return re.sub(r"\\\r?\n", " ", _COMMENT.sub("", text))


def _words(text: str) -> list[str]:
    return [_QUOTED.sub(r"\2", word) for word in _WORD.findall(text)]
