"""Have a kubelet judge its flags, its config and its drop-ins."""

import re

from kubehop.diff.shapes.argv import read_words
from kubehop.errors import RefusedError
from kubehop.host.sandbox.complaint import complaint_in
from kubehop.host.scripts import pack, script
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Files
from kubehop.plan.nodes.kubelet_unit import config_paths, kubelet_command

# It has checked its settings by then, and misses only its folders or its credentials.
_ACCEPTED = re.compile(r"failed to (construct kubelet dependencies|run kubelet)", re.IGNORECASE)
_COPIES = {"--config": "config.yaml", "--config-dir": "drop-ins"}
_LOG_FILES = ("--logtostderr", "--log-dir", "--log-file")  # Up to 1.25, it would write them.
_NOT_RUN = range(124, 128)
"""The statuses by which timeout, unshare and chroot tell of a failure of their own."""


async def kubelet_complaint(host: Host, node: Node, kubelet: str, files: Files) -> str:
    """Start the binary at `kubelet` on those files, and return its error, if any."""
    command = kubelet_command(node, files)
    config, folder = command.path("--config"), command.path("--config-dir")
    copies = {
        "config.yaml" if path == config else f"drop-ins/{number:04}.conf": files[path].data
        for number, path in enumerate(config_paths(node, files))
    }
    words = [w for w in read_words(command.arguments) if w.name not in (*_COPIES, *_LOG_FILES)]
    arguments = [token for word in words for token in word.tokens]
    arguments += [f"{flag}={copy}" for flag, copy in _COPIES.items() if command.path(flag)]
    alpha = "set" if folder and "KUBELET_CONFIG_DROPIN_DIR_ALPHA" in command.environment else ""
    result = await host.run(
        script("try_kubelet"), kubelet, alpha, *arguments, stdin=pack(copies), check=False
    )
    if not result.status or _ACCEPTED.search(result.text):
        return ""
    if result.status in _NOT_RUN or not result.text:
        reason = last_lines(result.text + result.stderr, 1) or f"exit status {result.status}"
        raise RefusedError(f"The kubelet cannot be tried on {node.name}: {reason}")
    return complaint_in(result.text)
