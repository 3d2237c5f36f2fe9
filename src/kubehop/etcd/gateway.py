"""etcd's JSON gateway, reached with the node's kubectl so that no key leaves the node."""

import asyncio
import base64
import hashlib
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from typing import Any, BinaryIO

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.scripts import script
from kubehop.host.transport import CommandError, Host, last_lines
from kubehop.model.cluster.machine import EtcdMember, EtcdPeer
from kubehop.model.version import Version

_POST = script() + '\nbody=$1 path=$2; shift 2; echo "$body" | kube "$@" create --raw "$path" -f -'
_GET = script() + '\npath=$1; shift; kube "$@" get --raw "$path" </dev/null'
_LIMIT = "--request-timeout=5s"
_RESTARTS = 2
_PAGE = 200
_DEFRAGMENT_SECONDS = 3600
_ALARM = re.compile(r"\balarm:([A-Z]+)")
_FIELD = re.compile(rb'"(key|value)": ?"([\w+/=]*)')
_TRAILER = hashlib.sha256().digest_size


class Gateway:
    """One member. `access` holds the kubectl arguments that reach it."""

    def __init__(self, host: Host, endpoint: str, access: Sequence[str]) -> None:
        self._host, self._endpoint, self._access = host, endpoint, access

    async def member(self) -> EtcdMember:
        """Whatever is wrong with it is its `problem`."""
        answers = await asyncio.gather(
            self._post("/v3/maintenance/status"),
            self._post("/v3/cluster/member/list"),
            self._host.run(_GET, "/health", _LIMIT, *self._access),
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
        own = str(status.get("header", {}).get("member_id"))
        members = listed.get("members", ()) if isinstance(listed, dict) else ()
        return EtcdMember(
            self._endpoint,
            problem=last_lines("".join(problems[:1]), 1),
            id=own,
            version=Version.reported(str(status.get("version"))),
            leader=status.get("leader") == own,
            members=tuple(str(member.get("ID")) for member in members),
            peers=tuple(map(_peer, members)),
            size=_bytes(status.get("dbSize")),
            used=_bytes(status.get("dbSizeInUse")),
            quota=_bytes(status.get("dbSizeQuota")),
            alarms=tuple(dict.fromkeys(_ALARM.findall(" ".join(problems)))),
        )

    async def hand_over(self, successor: str) -> None:
        """Move the leadership, which this member must hold."""
        await self._post("/v3/maintenance/transfer-leadership", {"targetID": successor})

    async def defragment(self) -> None:
        """Rewrite this member's database without its free pages. It serves nothing meanwhile."""
        request = ("{}", "/v3/maintenance/defragment", *self._access)
        await self._host.run(_POST, *request, timeout=_DEFRAGMENT_SECONDS)

    async def heads(self, prefix: str) -> AsyncIterator[tuple[str, bytes]]:
        """Yield each key under that prefix with the first few hundred bytes of its value."""
        start, end = prefix.encode(), prefix.encode()[:-1] + bytes([ord(prefix[-1]) + 1])
        while True:
            span = {"key": _base64(start), "range_end": _base64(end), "limit": _PAGE}
            page = await self._host.run(script("heads"), json.dumps(span), *self._access)
            if page.stdout.endswith(b"failed\n"):
                raise RefusedError(
                    f"{self._host.name}: etcd lists no keys: {_last_line(page.stderr)}"
                )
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
                return await self._save_snapshot(output)
            output.seek(0)
            output.truncate()
        return await self._save_snapshot(output)

    async def _save_snapshot(self, output: BinaryIO) -> None:
        digest, held, rest = hashlib.sha256(), b"", b""
        chunks = self._host.stream(_POST, "{}", "/v3/maintenance/snapshot", *self._access)
        async with aclosing(chunks):  # A full disk must end the command on the node too.
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    blob = base64.b64decode(self._decoded(line).get("result", {}).get("blob", ""))
                    output.write(blob)
                    held += blob
                    digest.update(held[:-_TRAILER])
                    held = held[-_TRAILER:]
        if held != digest.digest():
            raise RefusedError(
                f"{self._host.name}: the etcd snapshot does not match its own digest. "
                "Check etcd's log, and try again."
            )

    async def _post(self, path: str, body: object = None) -> dict[str, Any]:
        result = await self._host.run(_POST, json.dumps(body or {}), path, _LIMIT, *self._access)
        return self._decoded(result.stdout)

    def _decoded(self, data: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(data))
        except (ValueError, TypeError):
            raise RefusedError(
                f"{self._host.name}: {self._endpoint} does not answer as etcd's JSON gateway. "
                "Check that etcd runs without --enable-grpc-gateway=false."
            ) from None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _peer(member: dict[str, Any]) -> EtcdPeer:
    name = last_lines(str(member.get("name", "")), 1)
    return EtcdPeer(str(member.get("ID")), name, bool(member.get("isLearner")))


def _bytes(count: object) -> int:
    """Read a size. The gateway writes a 64-bit number as a string, and leaves out a zero."""
    return int(str(count)) if re.fullmatch(r"[0-9]{1,19}", str(count)) else 0


def _last_line(error: object) -> str:
    text = error.result.stderr if isinstance(error, CommandError) else str(error)
    return last_lines(text, 1).removesuffix(" - did you specify the right host or port?")
