"""The life of one node's pod: started when it is needed, and again if it has ended."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.transport import last_lines
from kubehop.kube.client import Api, ApiError, DeniedError
from kubehop.kube.pod_transport.manifest import images_on, pod_for
from kubehop.kube.pod_transport.namespace import AT_ONCE, NO_ACCOUNT, PODS, has_ended, refusal
from kubehop.kube.pod_transport.shells import Shell
from kubehop.model.layout import NAMESPACE
from kubehop.model.value import Document

_START_SECONDS = 90
_ACCOUNT_SECONDS = 30
_POLL_SECONDS = 0.2
_SHARING_SECONDS = 5
_IMAGE_FAILURES = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainer")


class _UnfitImageError(RefusedError):
    """The container did not start. Another image may do."""


class NodePod:
    def __init__(self, api: Api, node: str, image: str | None) -> None:
        self._api, self._node, self._image = api, node, image
        self._starting = asyncio.Lock()
        self._running = ""
        self._created: set[str] = set()
        self._idle_shells: list[Shell] = []
        self._opening = 0

    async def name(self) -> str:
        """Return the name of the running pod. It is started first if there is none."""
        async with self._starting:
            if not self._running:
                await self.remove()
                self._running = await self._start()
            return self._running

    async def idle_shell(self) -> Shell | None:
        """Take the shell that was used last. With None, the caller is to open one.

        Most calls end sooner than a shell opens, so a burst of them opens one at a time.
        """
        clock = asyncio.get_running_loop().time
        deadline = clock() + _SHARING_SECONDS
        while self._opening and not self._idle_shells and clock() < deadline:
            await asyncio.sleep(0.02)
        return self._idle_shells.pop() if self._idle_shells else None

    @contextmanager
    def opening_a_shell(self) -> Iterator[None]:
        self._opening += 1
        try:
            yield
        finally:
            self._opening -= 1

    async def keep(self, shell: Shell) -> None:
        """Keep a shell for a later call."""
        if shell.pod == self._running:
            self._idle_shells.append(shell)
        else:
            await shell.close()

    async def close_idle_shells(self) -> None:
        shells, self._idle_shells = self._idle_shells, []
        await asyncio.gather(*(shell.close() for shell in shells))

    async def forget_if_ended(self) -> None:
        """Look at the pod after a call has failed, so that the next call can get a new one."""
        if name := self._running:
            with suppress(RefusedError):
                pod = await self._api.find(f"{PODS}/{name}")
                if self._running == name and (not pod or has_ended(pod)):
                    self._running = ""

    async def remove(self) -> None:
        """Delete every pod that was created so far. One that cannot be deleted ends by itself."""
        self._running = ""
        await self.close_idle_shells()
        for name in list(self._created):
            with suppress(RefusedError):
                await self._api.delete(f"{PODS}/{name}", AT_ONCE)
                self._created.discard(name)

    async def _start(self) -> str:
        node = await self._api.find(f"/api/v1/nodes/{self._node}")
        conditions = node["status"].get("conditions", ()) if node else ()
        ready = next((each["status"] for each in conditions if each["type"] == "Ready"), "Unknown")
        # A kubelet that says that it is not Ready still runs a pod on the host's network.
        if not node or ready == "Unknown":
            raise UnreachableError(
                f"{self._node}: its kubelet does not report, so no pod can start there. "
                "Bring the kubelet back, or use --transport ssh."
            )
        failure = "it has no pause image and no pod of kube-system"
        async for image in self._images(node):
            name = f"node-{secrets.token_hex(5)}"
            self._created.add(name)
            await self._create(pod_for(node, name, image, may_pull=bool(self._image)))
            try:
                await self._await_running(name)
            except _UnfitImageError as error:
                failure = str(error)
                await self.remove()
            else:
                return name
        raise RefusedError(
            f"{self._node}: no pod could start there: {failure}. "
            "Name an image that the node has or can pull, with --node-image."
        )

    async def _images(self, node: Document) -> AsyncIterator[str]:
        if self._image:
            yield self._image
            return
        async for image in images_on(self._api, node):
            yield image

    async def _create(self, pod: Document) -> None:
        clock = asyncio.get_running_loop().time
        deadline = clock() + _ACCOUNT_SECONDS
        while True:
            try:
                return await self._api.ensure(PODS, pod)
            except (ApiError, DeniedError) as error:
                if isinstance(error, ApiError) and _is_passing(error):
                    raise UnreachableError(
                        f"{self._node}: its pod cannot be created now. {str(error).rstrip('.')}. "
                        f"Try again. If a webhook stays away, exempt the namespace {NAMESPACE}."
                    ) from None
                # A new namespace gets its default account a moment later.
                if NO_ACCOUNT not in str(error) or clock() > deadline:
                    raise refusal(self._node, error) from None
            await asyncio.sleep(_POLL_SECONDS)

    async def _await_running(self, name: str) -> None:
        clock = asyncio.get_running_loop().time
        deadline, pause = clock() + _START_SECONDS, _POLL_SECONDS
        while clock() < deadline:
            await asyncio.sleep(pause)
            pause = min(pause * 1.1, 2)
            if not (pod := await self._api.find(f"{PODS}/{name}")):
                raise UnreachableError(f"{self._node}: its pod was deleted. Try again.")
            if self._is_running(pod["status"]):
                return
        raise UnreachableError(
            f"{self._node}: its pod has not started in {_START_SECONDS} s. "
            "Check the node's kubelet and container runtime."
        )

    def _is_running(self, status: Document) -> bool:
        """Tell whether the pod runs. It raises if it never will."""
        if status.get("phase") == "Failed" and status.get("reason"):
            raise RefusedError(
                f"{self._node}: its kubelet refuses another pod ({_cause(status)}). "
                "Make room on the node, or use --transport ssh."
            )
        containers = status.get("containerStatuses")
        state: Document = containers[0]["state"] if containers else {}
        if ended := state.get("terminated"):
            raise _UnfitImageError(_cause(ended))
        if state.get("waiting", {}).get("reason", "").startswith(_IMAGE_FAILURES):
            raise _UnfitImageError(_cause(state["waiting"]))
        return "running" in state


def _is_passing(error: ApiError) -> bool:
    """Tell whether a webhook is away, or an API server has not loaded its rules yet."""
    is_starting = any(sign in str(error) for sign in ('User "', "not yet ready to handle"))
    return is_starting or error.status == HTTPStatus.INTERNAL_SERVER_ERROR


def _cause(state: Document) -> str:
    return last_lines(f"{state.get('reason')}: {state.get('message', '')}", 2).rstrip(".: ")
