"""The encrypted objects in an etcd snapshot, read from its bbolt pages.

A search of the bytes would not do: free pages and old revisions hold keys that are out of use.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path

from kubehop.errors import RefusedError
from kubehop.etcd.bolt import DAMAGE, Bolt

ENCRYPTED = b"k8s:enc:"
_TOMBSTONE = 18
"""The length of a revision that deletes its key."""
_KEY_FIELD, _VALUE_FIELD = 1, 5


def encrypted_objects(snapshot: Path) -> Iterator[tuple[bytes, bytes]]:
    """Yield the key and the present value of each object that the API server has encrypted."""
    try:
        with snapshot.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            if data.find(ENCRYPTED) < 0:
                return
            visited, database = set(), Bolt(lambda start, end: data[start:end])
            for revision, record in database.newest_first(b"key"):
                if not record:  # A restore raises the revision by such a record.
                    continue
                fields = _protobuf_fields(record)
                key, value = fields[_KEY_FIELD], fields.get(_VALUE_FIELD, b"")
                if (
                    key not in visited
                    and len(revision) != _TOMBSTONE
                    and value.startswith(ENCRYPTED)
                ):
                    yield key, value
                visited.add(key)
    except (OSError, *DAMAGE):
        raise RefusedError(
            f"The keys that {snapshot} needs are unknown: kubehop cannot read its pages."
        ) from None


def _protobuf_fields(record: bytes) -> dict[int, bytes]:
    """Return the byte strings of a KeyValue by field number. Its other fields are all varints."""
    fields, at = {}, 0
    while at < len(record):
        number, is_bytes = record[at] >> 3, record[at] & 2
        size, at = _varint(record, at + 1)
        if is_bytes:
            fields[number], at = record[at : at + size], at + size
    return fields


def _varint(record: bytes, at: int) -> tuple[int, int]:
    """Read a varint, and return its value and the position after it."""
    value = shift = 0
    while record[at] & 0x80:
        value, shift, at = value | (record[at] & 0x7F) << shift, shift + 7, at + 1
    return value | record[at] << shift, at + 1
