"""etcd's JSON gateway, reached with the node's kubectl so that no key leaves the node."""

import base64
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.host.transport import Host, Result
from kubehop.model.cluster.machine import NO_SPACE

_POST = script() + '\nbody=$1 path=$2; shift 2; echo "$body" | kube "$@" create --raw "$path" -f -'
_GET = script() + '\npath=$1; shift; kube "$@" get --raw "$path" </dev/null'
_LIMIT = "--request-timeout=5s"


class Gateway:
    """One member. `access` holds the kubectl arguments that reach it."""

    def __init__(self, host: Host, endpoint: str, access: Sequence[str]) -> None:
        self._host, self._endpoint, self._access = host, endpoint, access

    async def status(self) -> dict[str, Any]:
        return await self._post("/v3/maintenance/status")

    async def members(self) -> dict[str, Any]:
        return await self._post("/v3/cluster/member/list")

    async def require_health(self) -> None:
        """Fail unless it serves reads. A full database shows in its status."""
        await self._host.run(_GET, f"/health?exclude={NO_SPACE}", _LIMIT, *self._access)

    async def move_leader(self, successor: str) -> None:
        await self._post("/v3/maintenance/transfer-leadership", {"targetID": successor})

    async def defragment(self, seconds: int) -> None:
        request = ("{}", "/v3/maintenance/defragment", *self._access)
        await self._host.run(_POST, *request, timeout=seconds)

    async def compact(self, revision: int, seconds: int) -> None:
        body = json.dumps({"revision": str(revision), "physical": True})
        await self._host.run(_POST, body, "/v3/kv/compaction", *self._access, timeout=seconds)

    async def disarm(self) -> None:
        raised = await self._post("/v3/maintenance/alarm", {"action": "GET"})
        for alarm in raised.get("alarms", ()):
            if alarm.get("alarm") == NO_SPACE:
                await self._post("/v3/maintenance/alarm", alarm | {"action": "DEACTIVATE"})

    async def add_learner(self, urls: Sequence[str]) -> None:
        await self._post("/v3/cluster/member/add", {"peerURLs": list(urls), "isLearner": True})

    async def promote(self, member: str) -> None:
        await self._post("/v3/cluster/member/promote", {"ID": member})

    async def remove(self, member: str) -> None:
        await self._post("/v3/cluster/member/remove", {"ID": member})

    async def heads(self, start: bytes, end: bytes, limit: int) -> Result:
        span = {"key": _base64(start), "range_end": _base64(end), "limit": limit}
        request = (json.dumps(span), "/v3/kv/range", "--request-timeout=60s", *self._access)
        return await self._host.run(script("heads"), _POST, *request)

    async def snapshot(self) -> AsyncGenerator[bytes, None]:
        rest = b""
        chunks = self._host.stream(_POST, "{}", "/v3/maintenance/snapshot", *self._access)
        async with aclosing(chunks):
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    yield base64.b64decode(self._decoded(line).get("result", {}).get("blob", ""))

    async def _post(self, path: str, body: object = None) -> dict[str, Any]:
        result = await self._host.run(_POST, json.dumps(body or {}), path, _LIMIT, *self._access)
        return self._decoded(result.stdout)

    def _decoded(self, data: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(data))
        except (ValueError, TypeError):
            raise RefusedError(
                f"{self._host.name}: {self._endpoint} does not answer as etcd does. "
                "Check the address."
            ) from None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
