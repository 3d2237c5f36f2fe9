"""The keys of both sides. While a rotation is open, each control-plane node keeps them."""

from collections.abc import Iterable

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.host.collect import config_files
from kubehop.host.scripts import script
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import SavedFile
from kubehop.model.records import Rotation
from kubehop.model.value import to_json
from kubehop.steps.context import Run
from kubehop.steps.node_files import put

Keys = dict[str, str]
"""By name, such as `new/ca.key`, the text of a file."""

_REMOVE = """
rm -rf "$HOME_DIR/rotation.json" "$HOME_DIR/rotation"
[ -e "$JOB/pending" ] || rm -f "$JOB"/files/*.old "$JOB"/files/*.new
"""


async def store_keys(run: Run, keys: Keys, rotation: Rotation) -> None:
    """Give each control-plane node the keys, and a copy of the record."""
    files = {f"{layout.ROTATION_KEYS}/{name}": text.encode() for name, text in keys.items()}
    writes = {path: SavedFile(0o600, data) for path, data in files.items()}
    hosts = [run.access.host(node) for node in run.control_planes]
    if writes:
        await concurrently(put(run, host, "keep a rotation's keys", writes, {}) for host in hosts)
    # Only now, since a later run takes a node's copy as proof that all nodes have these keys.
    record = {layout.ROTATION_FILE: SavedFile(0o600, to_json(rotation))}
    await concurrently(put(run, host, "begin a rotation", record, {}) for host in hosts)


async def read_keys(run: Run) -> Keys:
    folder = f"{layout.ROTATION_KEYS}/"
    for node in run.control_planes:
        if files := await config_files(run.access.host(node), [folder]):
            return {path.removeprefix(folder): file.data.decode() for path, file in files.items()}
    raise RefusedError(
        f"No control-plane node has the rotation's keys. Put {layout.ROTATION_KEYS} back on one, "
        "from a backup that was taken during this rotation."
    )


async def remove_keys(run: Run, nodes: Iterable[Node]) -> None:
    """Remove them, and the copies that the last swap has kept for its way back."""

    async def remove(node: Node) -> None:
        await run.require_lock()
        await run.access.host(node).run(script() + _REMOVE)

    await concurrently(map(remove, nodes))
