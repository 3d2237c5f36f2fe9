"""Connect to a cluster's API, its nodes and the mirror of binaries."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kubehop.host.mirror.client import DEFAULT, Mirror
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.kube.client import connect
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.request import Pool
from kubehop.observe.access import Access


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


@asynccontextmanager
async def opened(connection: Connection, listener: Listener = ignore) -> AsyncIterator[Access]:
    ssh = SshOptions(
        connection.ssh_config,
        connection.ssh_user,
        connection.inventory,
        connection.accept_new_host_keys,
        connection.sudo_password,
        connection.local_node,
    )
    async with SshTransport(ssh) as transport:
        tunnel = partial(transport.tunnel, connection.api_tunnel) if connection.api_tunnel else None
        async with (
            connect(connection.kubeconfig, connection.context, tunnel) as api,
            Mirror(connection.binaries) as mirror,
        ):
            yield Access(api, transport, mirror, listener, connection.pools)
