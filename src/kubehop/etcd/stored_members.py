"""etcd's members as a node's disk has them, for when etcd does not run or accepts no certificate.

A search of the bytes would not do: anyone who can write a ConfigMap could plant a member.
"""

import json

from kubehop.etcd.bolt import DAMAGE, Bolt
from kubehop.etcd.client import read_peer
from kubehop.host.transport import Host
from kubehop.model.cluster.machine import EtcdPeer

_BLOCK = 2**16
_MOST_BLOCKS = 16
_TRIES = 3
_READ_BLOCK = f'dd if="$1" bs={_BLOCK} skip="$2" count=1'


class _NotFetchedError(Exception):
    def __init__(self, block: int) -> None:
        self.block = block


async def stored_members(host: Host, data_folder: str) -> tuple[EtcdPeer, ...]:
    """Return the members in the node's database, or none if that cannot be read.

    etcd 3.5 stores no name there for a member that has joined.
    """
    for _ in range(_TRIES):  # A running etcd may reuse a page between two reads.
        if members := await _read(host, f"{data_folder}/member/snap/db"):
            return members
    return ()


async def _read(host: Host, database: str) -> tuple[EtcdPeer, ...]:
    """Fetch only the few blocks that lead to the members. The file can have gigabytes."""
    blocks: dict[int, bytes] = {}

    def read(start: int, end: int) -> bytes:
        numbers = range(start // _BLOCK, (end - 1) // _BLOCK + 1)
        for number in numbers:
            if number not in blocks:
                raise _NotFetchedError(number)
        return b"".join(blocks[number] for number in numbers)[start % _BLOCK :][: end - start]

    while len(blocks) < _MOST_BLOCKS:
        try:
            stored = [json.loads(value) for _, value in Bolt(read).newest_first(b"members")]
            return tuple(read_peer(each | {"ID": each["id"]}) for each in stored)
        except _NotFetchedError as missing:
            fetched = await host.run(_READ_BLOCK, database, str(missing.block), check=False)
            blocks[missing.block] = fetched.stdout
        except (*DAMAGE, TypeError):
            break
    return ()
