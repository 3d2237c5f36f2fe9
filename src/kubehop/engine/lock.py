"""One run at a time: a Lease in kube-system, renewed while the run lasts.

Renewals are stamped and judged by the API server's clock, since operators' clocks disagree.
"""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from pathlib import Path

from kubehop.errors import PausedError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.host.whoami import operator
from kubehop.kube.client import RETRY_SECONDS, Api, ApiError
from kubehop.model import layout
from kubehop.model.value import Document

NAME = "kubehop-lock"
SECONDS = 120
LOST = "This run has lost its lock on the cluster, and writes nothing more."
_PATH = layout.api_path(f"lease/{NAME}")
_FORMAT, _PROCESS, _STEP = "kubehop.io/format", "kubehop.io/process", "kubehop.io/step"


class LockedError(RefusedError):
    """Another run holds the lock."""


class Lock:
    """The Lease. `retry_seconds` is for its renewals, since API servers restart during a run."""

    def __init__(self, api: Api, purpose: str, retry_seconds: float = RETRY_SECONDS) -> None:
        self.step = "starting"
        """What a second run is told that this one is doing."""
        self._api, self._renewing_api = api, api.retrying_for(retry_seconds)
        who = operator()
        self._holder = f"{who} ({purpose}, run {secrets.token_hex(3)})"
        self._lost = False
        # By the wall clock, since the monotonic one stands still while a laptop sleeps.
        self._renewed = 0.0

    async def require(self) -> None:
        """Call before each write. A Lease that may have lapsed is renewed first."""
        while not self._lost and abs(time.time() - self._renewed) > SECONDS / 2:
            await self._renew()
        if self._lost:
            raise PausedError(LOST)

    async def acquire(self) -> None:
        while True:
            began, stored = time.time(), await self._api.find(_PATH)
            if not stored or _holder(stored) != self._holder:
                await _require_abandoned(self._api, stored)
            annotations = {_FORMAT: "1", _PROCESS: _this_process()}
            metadata: Document = {"name": NAME, "annotations": annotations}
            if stored:
                metadata["resourceVersion"] = stored["metadata"]["resourceVersion"]
            spec = {"holderIdentity": self._holder, "leaseDurationSeconds": SECONDS}
            lease = {
                "metadata": metadata,
                "spec": spec | {"acquireTime": _stamp(datetime.now(UTC))},
            }
            if await self._store(self._api, lease, began):
                return

    async def keep(self, on_loss: Callable[[str], None]) -> None:
        while not self._lost:
            await asyncio.sleep(SECONDS / 12)
            with suppress(RefusedError):  # With one control-plane node the API is away at times.
                await self._renew()
        on_loss(LOST)

    async def release(self) -> None:
        with suppress(RefusedError):  # It lapses by itself.
            if (lease := await self._api.find(_PATH)) and _holder(lease) == self._holder:
                await self._api.delete(_PATH, {"preconditions": {"uid": lease["metadata"]["uid"]}})

    async def _renew(self) -> None:
        began, lease = time.time(), await self._renewing_api.find(_PATH)
        if lease and _holder(lease) == self._holder:
            await self._store(self._renewing_api, lease, began)
        else:
            self._lost = True

    async def _store(self, api: Api, lease: Document, began: float) -> bool:
        """Write the Lease. Returns False if someone else wrote first."""
        lease["metadata"].setdefault("annotations", {})[_STEP] = self.step
        lease["spec"]["renewTime"] = _stamp(await api.time())
        try:
            if "resourceVersion" in lease["metadata"]:
                await api.replace(_PATH, lease)
            else:
                await api.create(layout.api_path("lease"), lease)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return False
        self._renewed = began
        return True


@asynccontextmanager
async def locked(
    api: Api, purpose: str, on_loss: Callable[[str], None], retry_seconds: float
) -> AsyncIterator[Lock]:
    """Hold the lock while the block runs. `on_loss` is told if it is taken away."""
    lock = Lock(api, purpose, retry_seconds)
    try:
        await lock.acquire()
    except asyncio.CancelledError:  # The Lease may have been written already.
        await lock.release()
        raise
    renewing = asyncio.create_task(lock.keep(on_loss))
    try:
        yield lock
    finally:
        renewing.cancel()
        await lock.release()


async def require_unlocked(api: Api) -> None:
    """Ask before planning: a cluster in the midst of a run has findings that would mislead."""
    await _require_abandoned(api, await api.find(_PATH))


async def remove_abandoned(api: Api) -> None:
    """Remove the lock that a dead run has left. Refuse if the run lives."""
    lease = await api.find(_PATH)
    await _require_abandoned(api, lease)
    if lease:
        unchanged = {"resourceVersion": lease["metadata"]["resourceVersion"]}
        try:
            await api.delete(_PATH, {"preconditions": unchanged})
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            await require_unlocked(api)  # Another run has just taken it.


async def unlock(api: Api) -> str | None:
    """Remove the lock, and say who held it."""
    if lease := await api.find(_PATH):
        await api.delete(_PATH)
        return last_lines(_holder(lease), 1)
    return None


async def live_run(api: Api) -> str:
    """Describe the run that holds the lock. The text is empty if none does."""
    return await _described(api, await api.find(_PATH))


async def _described(api: Api, lease: Document | None) -> str:
    if not lease or _is_abandoned(lease, await api.time()):
        return ""
    step = (lease["metadata"].get("annotations") or {}).get(_STEP, "unknown")
    return (
        f"{last_lines(_holder(lease), 1)}, since {str(lease['spec'].get('acquireTime'))[:19]} UTC, "
        f"at the step {last_lines(step, 1)!r}"
    )


async def _require_abandoned(api: Api, lease: Document | None) -> None:
    if other := await _described(api, lease):
        raise LockedError(
            f"Another run holds the cluster: {other}. Wait for it. If it is dead, its lock lapses "
            f"within {SECONDS} s, or run `kubehop unlock`."
        )


def _is_abandoned(lease: Document, now: datetime) -> bool:
    spec = lease["spec"]
    try:
        age = now - datetime.fromisoformat(spec.get("renewTime") or "")
    except ValueError:  # No run wrote that.
        return True
    if age > timedelta(seconds=spec.get("leaseDurationSeconds") or 0):
        return True
    process = (lease["metadata"].get("annotations") or {}).get(_PROCESS, "")
    place, _, pid = process.rpartition(" ")
    if place != _this_process().rpartition(" ")[0] or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except (PermissionError, OverflowError, ValueError):
        return False
    except ProcessLookupError:
        return True
    return False


def _this_process() -> str:
    """Name this process. Its ID counts only in one boot of one machine, and one PID namespace."""
    place = ""
    with suppress(OSError):  # Two machines can have the same host name.
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        place = f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    return f"{socket.gethostname()} {place} {os.getpid()}"


def _holder(lease: Document) -> str:
    return str(lease["spec"].get("holderIdentity"))


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
