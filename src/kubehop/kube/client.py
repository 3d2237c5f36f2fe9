"""The Kubernetes API, as plain documents, with patience for API servers that are restarting."""

import asyncio
import builtins
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import Any, Final, Generic, TypeVar

import httpx
import msgspec

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.transport import last_lines
from kubehop.kube.connection.credentials import PluginError
from kubehop.kube.connection.kubeconfig import read_kubeconfig, service_account
from kubehop.kube.connection.session import Session, Tunnel
from kubehop.model.value import Document

T = TypeVar("T")
Param = str | int | bool | Sequence[str] | None

RETRY_SECONDS = 5.0
_PAGE_SIZE = 500
_LIST_RESTARTS = 3
_WATCH_SECONDS = 50
_ETCD_AWAY = re.compile(
    r"etcdserver: (request timed out|leader changed|no leader|server stopped|too many requests)"
    r"|rpc error: code = (Unavailable|DeadlineExceeded|Canceled)|^context deadline exceeded"
)
_ADMISSION = re.compile(r"admission webhook \".*\" denied |ValidatingAdmissionPolicy '.* denied ")
_WHOLE = "application/json, */*"
_ONLY_METADATA = f"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, {_WHOLE}"


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    message: str
    reason: str = ""
    details: _Details | None = None


class _Cursor(msgspec.Struct):
    token: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct, Generic[T]):
    items: list[T] | None
    metadata: _Cursor = msgspec.field(default_factory=_Cursor)


class ApiError(RefusedError):
    """The server answered with an error. `reason` is empty if the answer was not a Status."""

    def __init__(
        self, message: str, status: int, reason: str = "", causes: list[str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.reason, self.causes = status, reason, causes or []


class DeniedError(RefusedError):
    """Admission refused a write. A webhook may give any code, so the code says nothing."""

    def __init__(self, request: str, text: str) -> None:
        super().__init__(f"The API server answered {request}: {text}")
        self.text = text


class Api:
    """A write whose answer was lost is sent again, so it can conflict with its own first try."""

    def __init__(self, session: Session, retry_seconds: float = RETRY_SECONDS) -> None:
        self.server = session.server
        self.retry_seconds: Final = retry_seconds
        self._session = session

    @property
    def session(self) -> Session:
        """The login and the connections, which all views of this client share."""
        return self._session

    def retrying_for(self, seconds: float) -> "Api":
        """Return a client that retries for that long, such as while API servers restart."""
        return Api(self._session, seconds)

    def briefly(self) -> "Api":
        """Return a client that retries only for the usual few seconds."""
        return self.retrying_for(RETRY_SECONDS)

    async def get(self, path: str, **params: Param) -> Document:
        return self._decode(await self._request("GET", path, params), Document, path)

    async def find(self, path: str) -> Document | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    async def list(self, path: str, item: type[T], **params: Param) -> builtins.list[T]:
        return await self._list(path, item, params, _WHOLE)

    async def list_metadata(self, path: str, item: type[T], **params: Param) -> builtins.list[T]:
        """List objects with nothing but their metadata."""
        return await self._list(path, item, params, _ONLY_METADATA)

    async def _list(
        self, path: str, item: type[T], params: Mapping[str, Param], accept: str
    ) -> builtins.list[T]:
        items: builtins.list[T] = []
        token, restarts = None, 0
        while True:
            query = {"limit": _PAGE_SIZE, **params, "continue": token}
            try:
                data = (await self._send("GET", path, query, accept=accept)).content
            except ApiError as error:
                if error.status != HTTPStatus.GONE or not token or restarts == _LIST_RESTARTS:
                    raise
                items, token, restarts = [], None, restarts + 1
                continue
            page = self._decode(data, _Page[item], path)  # type: ignore[valid-type]
            items += page.items or ()
            if not (token := page.metadata.token):
                return items

    async def create(self, path: str, body: Document, **params: Param) -> Document:
        return self._decode(await self._request("POST", path, params, body), Document, path)

    async def ensure(self, path: str, body: Document) -> None:
        """Create it, unless one of that name is there already."""
        try:
            await self.create(path, body)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    async def replace(self, path: str, body: Document, **params: Param) -> Document:
        return self._decode(await self._request("PUT", path, params, body), Document, path)

    async def patch(self, path: str, body: Document, **params: Param) -> Document:
        """Send a JSON merge patch."""
        return self._decode(await self._request("PATCH", path, params, body), Document, path)

    async def delete(self, path: str, body: Document | None = None) -> Document:
        """Delete an object. The result is an empty document if it was already gone."""
        try:
            return self._decode(await self._request("DELETE", path, {}, body), Document, path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return {}

    async def raw(self, path: str) -> bytes:
        return await self._request("GET", path, {})

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, Param], headers: Mapping[str, str]
    ) -> AsyncIterator[httpx.Response]:
        """Yield a response whose body is not read yet, on a connection of its own."""
        response = await self._send("GET", path, params, stream_headers=headers)
        try:
            yield response
        finally:
            await response.aclose()

    async def watch(self, path: str, **params: Param) -> AsyncIterator[Document]:
        """Yield an event for each object, and then for each change. It ends within a minute."""
        params |= {"watch": True, "timeoutSeconds": _WATCH_SECONDS}
        async with self.stream(path, params, {}) as response:
            with suppress(httpx.RequestError):  # A watch that breaks has only ended early.
                async for line in response.aiter_lines():
                    yield self._decode(line.encode(), Document, path)

    async def served_certificate(self) -> bytes | None:
        """Return the DER certificate that the API's address serves. None without TLS."""
        async with self.stream("/version", {}, {}) as response:
            tls = response.extensions["network_stream"].get_extra_info("ssl_object")
            return bytes(tls.getpeercert(True)) if tls else None

    async def time(self) -> datetime:
        """Read the API server's clock, to the second."""
        response = await self._send("GET", "/version", {})
        try:
            return parsedate_to_datetime(response.headers.get("Date", "")).replace(tzinfo=UTC)
        except ValueError:
            raise RefusedError(
                f"The answer from {self.server} has no Date header, and the lock needs its time. "
                "Let the proxy in front of the API pass that header on."
            ) from None

    async def _request(
        self, method: str, path: str, params: Mapping[str, Param], body: Document | None = None
    ) -> bytes:
        return (await self._send(method, path, params, body)).content

    async def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, Param],
        body: Document | None = None,
        accept: str = _WHOLE,
        stream_headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request: dict[str, Any] = {
            "params": {key: value for key, value in params.items() if value is not None} or None,
            "content": None if body is None else msgspec.json.encode(body),
            "headers": {"Accept": accept, "Content-Type": kind, **(stream_headers or {})},
            "stream": stream_headers is not None,
        }
        clock = asyncio.get_running_loop().time
        started, timeouts = clock(), 0
        for retries in count():
            await self._before_sending(method, path)
            # One try that hangs can use up all the patience, so there is always a second.
            owes_a_try = not retries
            try:
                response = await self._session.send(
                    method, path, fresh=retries > 0, slow=timeouts > 0, **request
                )
            except httpx.RequestError as error:
                failure: RefusedError = self._unreachable(_describe(error))
                if isinstance(error, httpx.ReadTimeout):  # The answer may only be slow.
                    timeouts += 1
                    owes_a_try = timeouts == 1
            except PluginError as error:
                failure = error
            else:
                if response.is_success or response.is_informational:
                    break
                failure = self._passing_failure(response, method, path)
            if self.retry_seconds <= 0 or (
                not owes_a_try and clock() - started >= self.retry_seconds
            ):
                raise failure
            await asyncio.sleep(min(0.1 * 2 ** min(retries, 4), 1, self.retry_seconds))
        return response

    async def _before_sending(self, method: str, path: str) -> None:
        """Called before each try."""

    def _passing_failure(self, response: httpx.Response, method: str, path: str) -> RefusedError:
        """Return what to raise if this answer persists.

        It raises at once if waiting cannot help.
        """
        code = response.status_code
        try:
            status = msgspec.json.decode(response.content, type=_Status)
            evicts = path.endswith("/eviction")
        except msgspec.DecodeError:
            status, evicts = _Status(response.text or response.reason_phrase), False
        if method != "GET" and is_denial(status.message):
            text = last_lines(" ".join(status.message.split()), 1)
            denial = DeniedError(f"{method} {path} with {code}", text)
            if code in (429, 502, 503, 504) and not evicts:  # A drain does its own waiting.
                return denial
            raise denial
        # An API server that has just started rejects tokens until it has reached their issuer.
        if code == 401:
            return self._session.rejection()
        message = last_lines(status.message, 40 if code == 500 else 3)
        if (
            code in (502, 503, 504)
            or (code == 500 and _ETCD_AWAY.search(status.message))
            or (code == 429 and not evicts)
        ):
            return self._unreachable(f"{code}, {message}")
        causes = status.details.causes if status.details else []
        lacks_right = code == 403 and 'User "' in status.message
        advice = "\nUse a kubeconfig that has this right, such as an administrator's."
        error = ApiError(
            f"The API server answered {method} {path} with {code}: {message}"
            + (advice if lacks_right else ""),
            code,
            status.reason,
            [last_lines(cause.message or cause.reason) for cause in causes],
        )
        # An API server that has just started denies everyone until it has loaded its RBAC rules.
        if lacks_right and self.retry_seconds > RETRY_SECONDS:
            return error
        raise error

    def _unreachable(self, cause: str) -> UnreachableError:
        way = " through the SSH tunnel" if self._session.socket else ""
        return UnreachableError(
            f"The API server at {self.server} is not answering{way}: {cause}. "
            "Check that it is up, and that the kubeconfig and context are the right ones. "
            "`kubehop status` looks for the cause on the nodes."
        )

    def _decode(self, data: bytes, shape: type[T], path: str) -> T:
        try:
            return msgspec.json.decode(data, type=shape)
        except msgspec.DecodeError as error:
            raise RefusedError(
                f"The answer from {self.server} for {path} cannot be read: {error}. "
                "Check that it is a Kubernetes API server."
            ) from None


def is_denial(message: str) -> bool:
    """Tell whether an error's text comes from an admission webhook or policy."""
    return bool(_ADMISSION.search(message))


def _describe(error: httpx.RequestError) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "the request timed out"
    return last_lines(str(error), 1).rstrip(".") or "the connection was closed"


@asynccontextmanager
async def connect(
    kubeconfig: Path | None,
    context: str | None,
    tunnel: Tunnel | None = None,
    in_cluster: bool = False,
) -> AsyncIterator[Api]:
    """Reads the kubeconfig and its credentials. The first request is the first contact.

    With `in_cluster`, the service account of this pod takes the kubeconfig's place.
    """
    async with AsyncExitStack() as closing:
        chosen = service_account() if in_cluster else read_kubeconfig(kubeconfig, context)
        session = Session(chosen, closing)
        if tunnel:
            await session.go_through(tunnel)
        await session.log_in()
        yield Api(session)
