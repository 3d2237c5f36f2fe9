"""Connect to a cluster's API, its nodes and the mirror of binaries."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from kubehop.host.mirror.client import DEFAULT, Mirror
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.host.transport import Transport
from kubehop.kube.client import connect
from kubehop.kube.pod_transport.transport import PodTransport
from kubehop.model.events import Event, Listener, ignore
from kubehop.model.planning.request import Pool
from kubehop.observe.access import Access

_ONLY_SSH = ("ssh_user", "ssh_config", "inventory", "local_node", "sudo_password", "control_plane")


@dataclass(frozen=True)
class Connection:
    """How to reach a cluster. The fields are the command line's options of the same names."""

    kubeconfig: Path | None = None
    context: str | None = None
    ssh_config: Path | None = None
    ssh_user: str | None = None
    inventory: Path | None = None
    accept_new_host_keys: bool = False
    binaries: str = DEFAULT
    pools: tuple[Pool, ...] = ()
    """No node of an external one is logged in to."""
    api_tunnel: str | None = None
    local_node: str | None = None
    sudo_password: str | None = field(default=None, repr=False)
    transport: Literal["ssh", "pod"] = "ssh"
    node_image: str | None = None
    in_cluster: bool = False
    """Use the service account of the pod that kubehop runs in, and no kubeconfig."""
    control_plane: tuple[str, ...] = ()


@asynccontextmanager
async def opened(connection: Connection, listener: Listener = ignore) -> AsyncIterator[Access]:
    by_pod = connection.transport == "pod"
    _name_unused(connection, listener)
    async with AsyncExitStack() as closing:
        transport: Transport
        tunnel = None
        if not by_pod or connection.api_tunnel:
            ssh = transport = await closing.enter_async_context(SshTransport(_for_ssh(connection)))
            tunnel = partial(ssh.tunnel, connection.api_tunnel) if connection.api_tunnel else None
        api = await closing.enter_async_context(
            connect(connection.kubeconfig, connection.context, tunnel, connection.in_cluster)
        )
        if by_pod:
            transport = await closing.enter_async_context(PodTransport(api, connection.node_image))
        mirror = await closing.enter_async_context(Mirror(connection.binaries))
        yield Access(
            api, transport, mirror, listener, connection.pools, leads=connection.control_plane
        )


def _for_ssh(connection: Connection) -> SshOptions:
    return SshOptions(
        connection.ssh_config,
        connection.ssh_user,
        connection.inventory,
        connection.accept_new_host_keys,
        connection.sudo_password,
        connection.local_node,
    )


def _name_unused(connection: Connection, listener: Listener) -> None:
    others: tuple[str, ...] = ("node_image",)
    if connection.transport == "pod":
        others = () if connection.api_tunnel else _ONLY_SSH
    if unused := [name.replace("_", "-") for name in others if getattr(connection, name)]:
        message = f"--transport {connection.transport} does not use {', '.join(unused)}"
        listener(Event("", message, "warning"))
