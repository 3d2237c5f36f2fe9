"""The `Transport` that reaches each node through the API."""

from collections.abc import Mapping
from typing import Self

from kubehop.host.transport import Host
from kubehop.kube.client import Api
from kubehop.kube.pod_transport.host import PodHost
from kubehop.kube.pod_transport.pool import Pool


class PodTransport:
    """Creates nothing until a node is first used, and removes its pods on exit."""

    works_without_api = False
    local_node: str | None = None

    def __init__(self, api: Api, image: str | None = None) -> None:
        self._api, self._pool = api, Pool(api, image)
        self._hosts: dict[str, Host] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    def host(self, name: str, address: str | None) -> Host:
        if name not in self._hosts:
            self._hosts[name] = PodHost(name, self._api, self._pool)
        return self._hosts[name]

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        return [], []

    def listed(self) -> list[tuple[str, str | None]]:
        return []

    async def why_unusable(self) -> str:
        return await self._pool.why_unusable()
