"""etcd's gRPC API, reached with etcdctl on the node. It answers in the shapes of the gateway."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.host.transport import Host, Result

_OPTIONS = {
    "--certificate-authority": "--cacert",
    "--client-certificate": "--cert",
    "--client-key": "--key",
}
"""kubectl's options, and etcdctl's for the same file."""


class Etcdctl:
    """One member. `access` holds the kubectl arguments that name its client certificate."""

    def __init__(self, host: Host, endpoint: str, access: Sequence[str]) -> None:
        named = (word.partition("=") for word in access)
        files = [f"{_OPTIONS[option]}={path}" for option, _, path in named if option in _OPTIONS]
        self._host, self._options = host, [f"--endpoints={endpoint}", *files]

    async def status(self) -> dict[str, Any]:
        [answer] = await self._json("endpoint", "status")
        return dict(answer["Status"])

    async def members(self) -> dict[str, Any]:
        return dict(await self._json("member", "list"))

    async def require_health(self) -> None:
        await self._run("endpoint", "health")

    async def move_leader(self, successor: str) -> None:
        await self._run("move-leader", f"{int(successor):x}")

    async def defragment(self, seconds: int) -> None:
        command = ("run", *self._options, f"--command-timeout={seconds}s", "defrag")
        await self._host.run(script("etcdctl"), *command, timeout=seconds)

    async def compact(self, revision: int, seconds: int) -> None:
        command = (f"--command-timeout={seconds}s", "compaction", "--physical", str(revision))
        await self._host.run(script("etcdctl"), "run", *self._options, *command, timeout=seconds)

    async def disarm(self) -> None:
        await self._run("alarm", "disarm")

    async def add_learner(self, urls: Sequence[str]) -> None:
        # etcdctl wants a name, and only prints it. A member gives its own when it starts.
        await self._run("member", "add", "new", "--learner", f"--peer-urls={','.join(urls)}")

    async def promote(self, member: str) -> None:
        await self._run("member", "promote", f"{int(member):x}")

    async def remove(self, member: str) -> None:
        await self._run("member", "remove", f"{int(member):x}")

    async def heads(self, start: bytes, end: bytes, limit: int) -> Result:
        # An argument holds no NUL. No key of Kubernetes has either of these two characters.
        span = (each.replace(b"\0", b"\1").decode(errors="replace") for each in (start, end))
        options = (*self._options, "--command-timeout=60s", "--write-out=json", f"--limit={limit}")
        return await self._host.run(
            script("heads"), script("etcdctl"), "run", "get", *options, "--", *span
        )

    async def snapshot(self) -> AsyncGenerator[bytes, None]:
        size = str(int((await self.status())["dbSize"]))
        chunks = self._host.stream(script("etcdctl"), "snapshot", size, *self._options)
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    async def _run(self, *command: str) -> Result:
        return await self._host.run(script("etcdctl"), "run", *self._options, *command)

    async def _json(self, *command: str) -> Any:
        result = await self._run("--write-out=json", *command)
        try:
            return json.loads(result.stdout)
        except ValueError:
            raise RefusedError(
                f"{self._host.name}: etcdctl does not answer in JSON. Install that of etcd 3.4 "
                "or later."
            ) from None
