"""Each host's containerd settings, read early because a plan's questions depend on them."""

from weakref import WeakKeyDictionary

from kubehop.host.batch import Batch
from kubehop.host.images import Containerd, read_containerd
from kubehop.host.transport import Host
from kubehop.model.cluster.snapshot import Node

# They stay out of the snapshot, since a mirror's URL may hold a password.
_noted: WeakKeyDictionary[Host, Containerd | None] = WeakKeyDictionary()


async def note_containerd(batch: Batch, node: Node) -> None:
    _noted[batch.host] = await _read(batch, node)


async def containerd_of(host: Host, node: Node) -> Containerd | None:
    """Return the host's settings. Noted ones are used once, so no later plan sees old ones."""
    return _noted.pop(host) if host in _noted else await _read(host, node)


async def _read(host: Host, node: Node) -> Containerd | None:
    return await read_containerd(host) if node.runtime.startswith("containerd:") else None
