"""Ask the kubelet that a restore brings back which of a node's settings it takes."""

import re

from kubehop.diff.shapes.argv import read_words
from kubehop.errors import RefusedError
from kubehop.host.scripts import pack, script
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Files
from kubehop.plan.nodes.kubelet_unit import config_paths, kubelet_command
from kubehop.plan.restore.older_kubelet import Setting, suspects, without

_FATAL = re.compile(r"^(?:[EF]\d{4} .*?\] |Error: |panic: )(.*)", re.MULTILINE)
_CAUSE = re.compile(r'err="(.*)"')
# It has checked its settings by then, and misses only its folders or its credentials.
_ACCEPTED = re.compile(r"failed to (construct kubelet dependencies|run kubelet)", re.IGNORECASE)
_COPIES = {"--config": "config.yaml", "--config-dir": "drop-ins"}


async def refused_settings(host: Host, node: Node, kubelet: str, files: Files) -> list[Setting]:
    """Find the settings that must leave `files` for the binary at `kubelet` to start."""

    async def complaint_without(settings: list[Setting]) -> str:
        return await _complaint(host, node, kubelet, without(files, settings))

    dropped: list[Setting] = []
    while complaint := await complaint_without(dropped):
        named = [s for s in suspects(node, without(files, dropped), complaint) if s not in dropped]
        if not named:
            raise RefusedError(f"The restored kubelet would not start: {last_lines(complaint, 1)}.")
        dropped.append(named[0])
    # A complaint also names settings that are innocent, such as the other side of a comparison.
    for setting in dropped[:-1]:
        others = [each for each in dropped if each != setting]
        if not await complaint_without(others):
            dropped = others
    return dropped


async def _complaint(host: Host, node: Node, kubelet: str, files: Files) -> str:
    """Start the kubelet on those files in a sandbox, and return its error, if any."""
    command = kubelet_command(node, files)
    config, folder = command.path("--config"), command.path("--config-dir")
    copies = {
        "config.yaml" if path == config else f"drop-ins/{number:04}.conf": files[path].data
        for number, path in enumerate(config_paths(node, files))
    }
    words = [w for w in read_words(command.arguments) if w.name not in _COPIES]
    arguments = [token for word in words for token in word.tokens]
    arguments += [f"{flag}={copy}" for flag, copy in _COPIES.items() if command.path(flag)]
    alpha = "set" if folder and "KUBELET_CONFIG_DROPIN_DIR_ALPHA" in command.environment else ""
    result = await host.run(
        script("try_kubelet"), kubelet, alpha, *arguments, stdin=pack(copies), check=False
    )
    if not result.status or _ACCEPTED.search(result.text):
        return ""
    fatal: list[str] = _FATAL.findall(result.text)
    if not fatal:
        return last_lines(result.text + result.stderr, 1) or f"exit status {result.status}"
    cause = _CAUSE.search(fatal[-1])
    return cause[1] if cause else fatal[-1]
