"""Ask the kubelet that a restore brings back which of a node's settings it takes."""

from kubehop.errors import RefusedError
from kubehop.host.sandbox.kubelet import kubelet_complaint
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Files
from kubehop.plan.restore.older_kubelet import Setting, suspects, without


async def refused_settings(host: Host, node: Node, kubelet: str, files: Files) -> list[Setting]:
    """Find the settings that must leave `files` for the binary at `kubelet` to start."""

    async def complaint_without(settings: list[Setting]) -> str:
        return await kubelet_complaint(host, node, kubelet, without(files, settings))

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
