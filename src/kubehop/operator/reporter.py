"""Writes the resource's status by the conventions of kstatus, and its Events."""

import asyncio
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError
from kubehop.model.events import Event
from kubehop.model.value import Document
from kubehop.operator.plan_status import safe
from kubehop.operator.resource import (
    KIND,
    NAME,
    PATH,
    Awaiting,
    Condition,
    Phase,
    revision_of,
    status_of,
)

_STALLED = ("Blocked", "Failed")
_TRUE_IN = {
    "Ready": ("Ready",),
    "Reconciling": ("Planning", "AwaitingApproval", "Running", "Waiting"),
    "Stalled": _STALLED,
}
_RETRY_SECONDS = 900
"""A failure must get on record even if the API is away for long, or it would be tried again."""
_EVENT_LENGTH = 1000


class SupersededError(RefusedError):
    """The status is no longer this round's to write."""


class Reporter:
    """The status for one generation of the spec. Nothing is written unless it has changed."""

    def __init__(self, api: Api, resource: Document) -> None:
        self._api, self._resource = api, resource
        self._generation: int = resource["metadata"]["generation"]
        self.status = status_of(resource)
        self._writing = asyncio.Lock()

    def note(self, **fields: Any) -> None:
        """Change fields of the status. The next write stores them."""
        self.status = replace(self.status, **fields)

    async def enter(self, phase: Phase, message: str, until: datetime | None = None) -> None:
        """Store a phase with its reason, and emit an Event if it is a new one.

        Once the spec has changed, every phase but Failed raises `SupersededError`.
        """
        before, message = self.status, safe(message)
        is_new = (before.phase, before.observed_generation) != (phase, self._generation)
        since = self._since(phase, message)
        self.note(
            observed_generation=self._generation,
            phase=phase,
            conditions=tuple(self._condition(kind, phase, message) for kind in _TRUE_IN),
            awaiting=None if phase == "Ready" else Awaiting(message, since, until),
            progress=None,
        )
        await self._write(self._api.retrying_for(_RETRY_SECONDS), any_spec=phase == "Failed")
        if is_new:
            await self._emit(phase, message)

    def hear(self, event: Event) -> None:
        """Note where the run stands. It is a `Listener`."""
        if self.status.phase != "Running":
            return
        if event.step:
            self.note(progress=f"{event.step}/{event.steps} {event.phase}".strip())
        what = safe(f"{event.subject or 'cluster'}: {event.message}")
        if event.kind == "working" and what != (self.status.awaiting and self.status.awaiting.what):
            self.note(awaiting=Awaiting(what, _now()))

    async def flush(self) -> None:
        """Store the progress, if the API answers."""
        with suppress(RefusedError):
            await self._write(self._api, any_spec=True)

    async def _write(self, api: Api, *, any_spec: bool) -> None:
        async with self._writing:
            while True:
                stored = await api.find(PATH)
                if not stored or not self._may_write(stored, any_spec):
                    raise SupersededError("The KubeadmCluster has changed meanwhile.")
                if self.status == status_of(stored):
                    return
                patch = {
                    "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]},
                    "status": msgspec.to_builtins(self.status),
                }
                try:
                    await api.patch(f"{PATH}/status", patch)
                    return
                except ApiError as error:
                    if error.status != HTTPStatus.CONFLICT:
                        raise

    def _may_write(self, stored: Document, any_spec: bool) -> bool:
        if stored["metadata"]["uid"] != self._resource["metadata"]["uid"]:
            return False
        # A pod that is being deleted still runs beside the next one, and may have failed.
        theirs = status_of(stored)
        if (theirs.phase, theirs.observed_generation) == ("Failed", self._generation):
            return self.status.phase == "Failed"
        if any_spec:
            return theirs.observed_generation <= self._generation
        return revision_of(stored) == revision_of(self._resource)

    def _since(self, phase: Phase, message: str) -> datetime:
        """A try that ends where the last one did goes on with its wait, so tries get rarer."""
        key, now, last = (phase, self._generation), self.status, status_of(self._resource)
        if now.awaiting and (now.phase, now.observed_generation) == key:
            return now.awaiting.since
        if last.awaiting and (last.phase, last.observed_generation) == key:
            causes = {text.partition("\n")[0] for text in (last.awaiting.what, message)}
            if len(causes) == 1:
                return last.awaiting.since
        return _now()

    def _condition(self, kind: str, phase: Phase, message: str) -> Condition:
        holds = str(phase in _TRUE_IN[kind])
        unchanged = (c for c in self.status.conditions if (c.type, c.status) == (kind, holds))
        since = next((each.last_transition_time for each in unchanged), _now())
        says = message if kind == "Ready" or holds == "True" else ""
        return Condition(kind, holds, phase, says, since, self._generation)

    async def _emit(self, phase: Phase, message: str) -> None:
        about = {"apiVersion": self._resource["apiVersion"], "kind": KIND, "name": NAME}
        stamp = msgspec.to_builtins(_now())
        event = {
            "metadata": {"name": f"{NAME}.{secrets.token_hex(8)}"},
            "involvedObject": about | {"uid": self._resource["metadata"]["uid"]},
            "type": "Warning" if phase in _STALLED else "Normal",
            "reason": phase,
            "message": safe(message, _EVENT_LENGTH),
            "source": {"component": "kubehop"},
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "count": 1,
        }
        with suppress(RefusedError):  # The status says the same.
            await self._api.ensure("/api/v1/namespaces/default/events", event)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
