"""The API as a run sees it: every write is announced first, and may be forbidden."""

from collections.abc import Awaitable, Callable

from kubehop.kube.client import Api

Guard = Callable[[str, str], Awaitable[None]]
"""Gets the method and the path, and raises to stop the write."""


class GuardedApi(Api):
    def __init__(self, api: Api, guard: Guard, retry_seconds: float) -> None:
        super().__init__(api._session)
        self._guard, self.retry_seconds = guard, retry_seconds

    async def _before_sending(self, method: str, path: str) -> None:
        # Before each try, since retries can outlast a lock.
        if method != "GET":
            await self._guard(method, path)
