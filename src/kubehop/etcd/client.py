"""What kubehop asks of one etcd member. No key leaves the node for it."""

import asyncio
import base64
import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any, BinaryIO, TypeVar

from msgspec.structs import replace

from kubehop.errors import RefusedError, UnreachableError
from kubehop.etcd.etcdctl import Etcdctl
from kubehop.etcd.gateway import Gateway
from kubehop.host.transport import CommandError, Host, Result, last_lines
from kubehop.model.cluster.machine import NO_SPACE, EtcdMember, EtcdPeer
from kubehop.model.version import Version

T = TypeVar("T")
_Api = Gateway | Etcdctl

# With authentication on, the gateway refuses every client certificate. It can also be turned off,
# or be served on another port than gRPC.
_GATEWAY_CLOSED = re.compile(r"\((BadRequest|NotFound|UnsupportedMediaType)\)")
_RESTARTS = 2
_PAGE = 200
_REWRITE_SECONDS = 3600
_ALARM = re.compile(r"\balarm:([A-Z]+)")
_FIELD = re.compile(rb'"(key|value)": ?"([\w+/=]*)')
_TRAILER = hashlib.sha256().digest_size


class EtcdClient:
    """One member. `access` holds the kubectl arguments that reach its gateway."""

    def __init__(self, host: Host, endpoint: str, access: Sequence[str]) -> None:
        self._host, self._endpoint = host, endpoint
        self._gateway = Gateway(host, endpoint, access)
        self._etcdctl = Etcdctl(host, endpoint, access)

    async def member(self) -> EtcdMember:
        """Whatever is wrong with it is its `problem`."""
        answers = await asyncio.gather(
            self._ask(lambda api: api.status()),
            self._ask(lambda api: api.members()),
            self._ask(lambda api: api.require_health()),
            return_exceptions=True,
        )
        status, listed, health = answers
        for answer in answers:
            if isinstance(answer, BaseException) and not isinstance(answer, CommandError):
                raise answer
        if not isinstance(status, dict):
            return EtcdMember(self._endpoint, _last_line(status))
        problems = [str(error) for error in status.get("errors") or ()]
        problems += ["it is still a learner"] if status.get("isLearner") else []
        problems += [] if status.get("leader") else ["it has no leader"]
        problems += [
            _last_line(each) for each in (listed, health) if isinstance(each, CommandError)
        ]
        problems.sort(key=lambda problem: NO_SPACE in problem)  # It must hide no other.
        own = str(status.get("header", {}).get("member_id"))
        members = listed.get("members", ()) if isinstance(listed, dict) else ()
        return EtcdMember(
            self._endpoint,
            problem=last_lines("".join(problems[:1]), 1),
            id=own,
            version=Version.reported(str(status.get("version"))),
            leader=str(status.get("leader")) == own,
            members=tuple(str(member.get("ID")) for member in members),
            peers=tuple(map(read_peer, members)),
            size=_bytes(status.get("dbSize")),
            used=_bytes(status.get("dbSizeInUse")),
            quota=_bytes(status.get("dbSizeQuota")),
            alarms=tuple(dict.fromkeys(_ALARM.findall(" ".join(problems)))),
        )

    async def confirmed(self, known: EtcdMember) -> EtcdMember | None:
        """Ask only for its status. Returns None unless that shows the same member, and no fault."""
        try:
            status = await self._ask(lambda api: api.status())
        except CommandError:
            return None
        own, leader = str(status.get("header", {}).get("member_id")), status.get("leader")
        if own != known.id or not leader or status.get("errors") or status.get("isLearner"):
            return None
        return replace(known, leader=str(leader) == own)

    async def position(self) -> tuple[int, tuple[str, ...]]:
        """Return its revision and its peers' names, as far as it tells. It needs no quorum."""
        revision, names = 0, []
        with suppress(CommandError, ValueError, LookupError, TypeError, AttributeError):
            revision = int((await self._ask(lambda api: api.status()))["header"]["revision"])
            listed = await self._ask(lambda api: api.members())
            names = [read_peer(member).name for member in listed["members"]]
        return revision, tuple(filter(None, names))

    async def hand_over(self, successor: str) -> None:
        """Move the leadership, which this member must hold."""
        await self._ask(lambda api: api.move_leader(successor))

    async def defragment(self) -> None:
        """Rewrite this member's database without its free pages. It serves nothing meanwhile."""
        await self._ask(lambda api: api.defragment(_REWRITE_SECONDS))

    async def compact(self) -> None:
        """Drop the history of every key, on all members. Defragmenting then frees its space."""
        revision = int((await self._ask(lambda api: api.status()))["header"]["revision"])
        try:
            await self._ask(lambda api: api.compact(revision, _REWRITE_SECONDS))
        except CommandError as error:
            if "has been compacted" not in error.result.stderr:
                raise

    async def disarm(self) -> None:
        """Take back every NOSPACE alarm. etcd raises it again if it is still over its quota."""
        await self._ask(lambda api: api.disarm())

    async def peers(self) -> tuple[EtcdPeer, ...]:
        listed = await self._ask(lambda api: api.members())
        return tuple(map(read_peer, listed.get("members", ())))

    async def add_learner(self, urls: Sequence[str]) -> None:
        """Add a member with no vote, so that quorum does not depend on its start."""
        await self._ask(lambda api: api.add_learner(urls))

    async def promote(self, member: str) -> None:
        """Give a learner its vote. etcd refuses until it has caught up."""
        await self._ask(lambda api: api.promote(member))

    async def remove(self, member: str) -> None:
        await self._ask(lambda api: api.remove(member))

    async def heads(self, prefix: str) -> AsyncIterator[tuple[str, bytes]]:
        """Yield each key under that prefix with the first few hundred bytes of its value."""
        start, end = prefix.encode(), prefix.encode()[:-1] + bytes([ord(prefix[-1]) + 1])

        async def read_page(api: _Api) -> Result:
            page = await api.heads(start, end, _PAGE)
            if page.stdout.endswith(b"failed\n"):
                raise CommandError(self._host.name, page)
            return page

        while True:
            page = await self._ask(read_page)
            for field, data in _FIELD.findall(page.stdout):
                decoded = base64.b64decode(data[: len(data) // 4 * 4])
                if field == b"key":
                    start = decoded + b"\0"
                else:
                    yield start[:-1].decode(errors="replace"), decoded
            if not re.search(rb'"more": ?true', page.stdout):
                return

    async def save_snapshot(self, output: BinaryIO) -> None:
        """Write a snapshot as `etcdctl snapshot save` does: the database, then its SHA-256."""
        for _ in range(_RESTARTS):
            with suppress(UnreachableError):
                return await self._ask(lambda api: self._save_snapshot(api, output))
        return await self._ask(lambda api: self._save_snapshot(api, output))

    async def _save_snapshot(self, api: _Api, output: BinaryIO) -> None:
        output.seek(0)
        output.truncate()
        digest, held = hashlib.sha256(), b""
        async with aclosing(api.snapshot()) as chunks:  # A full disk must end the command too.
            async for chunk in chunks:
                output.write(chunk)
                held += chunk
                digest.update(held[:-_TRAILER])
                held = held[-_TRAILER:]
        if held != digest.digest():
            raise RefusedError(
                f"{self._host.name}: the etcd snapshot does not match its own digest. "
                "Check etcd's log, and try again."
            )

    async def _ask(self, request: Callable[[_Api], Awaitable[T]]) -> T:
        """Ask through the gateway, which needs only kubectl, or else with etcdctl."""
        try:
            return await request(self._gateway)
        except CommandError as error:
            if not _GATEWAY_CLOSED.search(error.result.stderr):
                raise
        return await request(self._etcdctl)


def read_peer(member: dict[str, Any]) -> EtcdPeer:
    name = last_lines(str(member.get("name", "")), 1)
    urls = tuple(last_lines(str(url), 1) for url in member.get("peerURLs") or ())
    return EtcdPeer(str(member.get("ID")), name, bool(member.get("isLearner")), urls)


def _bytes(count: object) -> int:
    """Read a size. The gateway writes a 64-bit number as a string, and leaves out a zero."""
    return int(str(count)) if re.fullmatch(r"[0-9]{1,19}", str(count)) else 0


def _last_line(error: object) -> str:
    text = error.result.stderr if isinstance(error, CommandError) else str(error)
    return last_lines(text, 1).removesuffix(" - did you specify the right host or port?")
