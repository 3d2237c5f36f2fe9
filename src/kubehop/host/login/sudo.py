"""The password for sudo, given out so that a wrong one does not lock the account."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable

from kubehop.errors import InputError, RefusedError

_ANYWHERE = ""


class SudoPassword:
    """Hands out the password. Accounts are often shared, so one node at a time tries it first."""

    def __init__(self, text: str) -> None:
        if any(character in text for character in "\n\r\0"):
            raise InputError("The sudo password holds a line break, which sudo cannot read.")
        self._line = f"{text}\n".encode(errors="surrogateescape")
        self._accepted = False
        self._rejected_by: dict[str, str] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def offer(self, node: str, attempt: Callable[[bytes], Awaitable[bool]]) -> None:
        """Try the password on a node, unless it has been rejected before.

        `attempt` types the line, and returns whether sudo accepted it.
        """
        async with self._turns[node if self._accepted else _ANYWHERE]:
            rejecter = self._rejected_by.get(node) or self._rejected_by.get(_ANYWHERE)
            if not rejecter and await attempt(self._line):
                self._accepted = True
                return
            if not rejecter:
                rejecter = self._rejected_by[node if self._accepted else _ANYWHERE] = node
        where = "" if rejecter == node else f" on {rejecter}, so it was not tried here"
        raise RefusedError(
            f"{node}: sudo rejected the password{where}. Check it, and the user that logs in."
        )
