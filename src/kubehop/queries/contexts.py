"""One row for each cluster of a kubeconfig, from its API alone."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from cryptography import x509

from kubehop.concurrently import concurrently
from kubehop.errors import KubehopError
from kubehop.facts.versions import stored_version
from kubehop.kube.client import Api, connect
from kubehop.kube.connection.kubeconfig import context_names
from kubehop.model.status import ContextStatus
from kubehop.observe.api_alone import read_versions
from kubehop.plan.upgrade.hop_targets import versions_of
from kubehop.releases.catalog import NEWEST, OLDEST, release
from kubehop.skew.policy import headroom

_AT_ONCE = 8


async def list_contexts(kubeconfig: Path | None) -> list[ContextStatus]:
    """Ask each context's cluster. One that fails has the reason in `problem`."""
    logging_in = asyncio.Lock()  # Credential plugins share the terminal, and often a port.

    async def ask(context: str) -> ContextStatus:
        try:
            async with AsyncExitStack() as closing:
                async with logging_in:
                    api = await closing.enter_async_context(connect(kubeconfig, context))
                return await _status(api, context)
        except KubehopError as error:
            return ContextStatus(context, problem=str(error))

    return await concurrently(map(ask, context_names(kubeconfig)), _AT_ONCE)


async def _status(api: Api, context: str) -> ContextStatus:
    snapshot, served = await read_versions(api), await api.served_certificate()
    versions = versions_of(snapshot)
    servers = sorted({node.apiserver for node in versions.nodes if node.apiserver})
    oldest = min(servers, default=stored_version(snapshot))
    return ContextStatus(
        context,
        api.server,
        tuple(servers),
        tuple(sorted({node.kubelet for node in versions.nodes})),
        release(oldest).end_of_life if OLDEST <= oldest.series <= NEWEST else None,
        headroom(versions).furthest,
        x509.load_der_x509_certificate(served).not_valid_after_utc if served else None,
    )
