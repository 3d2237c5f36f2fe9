"""Read the buckets of etcd's database, which is a bbolt file."""

import struct
from collections.abc import Callable, Iterator

DAMAGE = (ValueError, LookupError, RecursionError, struct.error)
"""What reading raises if the bytes are no database."""
_MAGIC = 0xED0CDAED
_HEADER = 16
"""The size of a page's header, of a bucket's, and of each element of a page."""
_BRANCH = 1


class Bolt:
    """A database. `read` returns its bytes from one position up to another."""

    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read = read
        # It is in the byte order of the machine that wrote it.
        self._order = "<" if read(_HEADER, _HEADER + 4) == _MAGIC.to_bytes(4, "little") else ">"
        [self._page_size] = self._unpack("8xI", _HEADER)
        metas = (self._unpack("16xQ24xQ", page * self._page_size + _HEADER) for page in (0, 1))
        self._root, _ = max(metas, key=lambda meta: meta[1])  # That of the later transaction.

    def newest_first(self, bucket: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield a top-level bucket's keys and values, from the last key to the first."""
        start, _ = dict(self._leaves(self._root * self._page_size))[bucket]
        [root] = self._unpack("Q", start)
        # A small bucket has no page of its own, and follows its header.
        for key, (begin, end) in self._leaves(root * self._page_size or start + _HEADER):
            yield key, self._read(begin, end)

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
                yield self._read(element + offset, value), (value, value + value_size)

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        layout = self._order + layout
        return struct.unpack(layout, self._read(offset, offset + struct.calcsize(layout)))
