"""The API as a run sees it: every write is announced first, and may be forbidden."""

from collections.abc import Awaitable, Callable

from kubehop.kube.client import Api

Guard = Callable[[str, str], Awaitable[None]]
"""Gets the method and the path, and raises to stop the write."""


class GuardedApi(Api):
    def __init__(self, api: Api, guard: Guard, retry_seconds: float) -> None:
        super().__init__(api._session, retry_seconds)
        self._guard = guard

    def retrying_for(self, seconds: float) -> Api:
        return GuardedApi(self, self._guard, seconds)

    async def _before_sending(self, method: str, path: str) -> None:
        # Before each try, since retries can outlast a lock.
        if method != "GET":
            await self._guard(method, path)
