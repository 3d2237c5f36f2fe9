"""The encrypted objects in an etcd snapshot, read from its bbolt pages.

A search of the bytes would not do: free pages and old revisions hold keys that are out of use.
"""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

from kubehop.errors import RefusedError

ENCRYPTED = b"k8s:enc:"
_MAGIC = 0xED0CDAED
_HEADER = 16
"""The size of a page's header, of a bucket's, and of each element of a page."""
_BRANCH = 1
_TOMBSTONE = 18
"""The length of a revision that deletes its key."""
_KEY_FIELD, _VALUE_FIELD = 1, 5


def encrypted_objects(snapshot: Path) -> Iterator[tuple[bytes, bytes]]:
    """Yield the key and the present value of each object that the API server has encrypted."""
    try:
        with snapshot.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            if data.find(ENCRYPTED) < 0:
                return
            visited = set()
            for revision, record in _Bolt(data).newest_first(b"key"):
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
    except (OSError, ValueError, LookupError, RecursionError, struct.error):
        raise RefusedError(
            f"The keys that {snapshot} needs are unknown: kubehop cannot read its pages."
        ) from None


class _Bolt:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        # It is in the byte order of the machine that wrote it.
        self._order = "<" if data[_HEADER : _HEADER + 4] == _MAGIC.to_bytes(4, "little") else ">"
        [self._page_size] = self._unpack("8xI", _HEADER)
        metas = (self._unpack("16xQ24xQ", page * self._page_size + _HEADER) for page in (0, 1))
        self._root, _ = max(metas, key=lambda meta: meta[1])  # That of the later transaction.

    def newest_first(self, bucket: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield a top-level bucket's keys and values, from the last key to the first."""
        start, _ = dict(self._leaves(self._root * self._page_size))[bucket]
        [root] = self._unpack("Q", start)
        # A small bucket has no page of its own, and follows its header.
        for key, (begin, end) in self._leaves(root * self._page_size or start + _HEADER):
            yield key, self._data[begin:end]

    def _leaves(self, page: int) -> Iterator[tuple[bytes, tuple[int, int]]]:
        """Yield each key below a page, and where its value starts and ends."""
        flags, count = self._unpack("8xHH", page)
        for element in range(page + count * _HEADER, page, -_HEADER):
            if flags & _BRANCH:
                [child] = self._unpack("8xQ", element)
                yield from self._leaves(child * self._page_size)
            else:
                offset, key_size, value_size = self._unpack("4xIII", element)
                value = element + offset + key_size
                yield self._data[element + offset : value], (value, value + value_size)

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self._data, offset)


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
