"""The API as a run sees it: every write is announced first, and may be forbidden."""

from collections.abc import Awaitable, Callable, Mapping

from kubehop.kube.client import Api, Param
from kubehop.model.value import Document

Guard = Callable[[str, str], Awaitable[None]]
"""Gets the method and the path, and raises to stop the write."""


class GuardedApi(Api):
    def __init__(self, api: Api, guard: Guard, patience: float) -> None:
        super().__init__(api._session)
        self._guard, self.patience = guard, patience

    async def _request(
        self, method: str, path: str, params: Mapping[str, Param], body: Document | None = None
    ) -> bytes:
        if method != "GET":
            await self._guard(method, path)
        return await super()._request(method, path, params, body)
