"""Take a snapshot of a cluster that may have no API, from its control-plane nodes alone."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from kubehop import yamlio
from kubehop.config.convert import GROUP
from kubehop.errors import RefusedError, UnreachableError
from kubehop.facts.versions import manifest_version
from kubehop.kube.client import Api, ApiError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.outage.search import find_control_plane
from kubehop.observe.outage.stranger import pki_of
from kubehop.plan.redacted import remember_secrets
from kubehop.releases.catalog import release

_ANSWER_SECONDS = 12  # Without quorum, an API server holds a request for a minute.


async def observe_despite_outage(
    access: Access, visit: Callable[[Node], bool] = lambda _: True
) -> Snapshot:
    """Read the cluster as `observe` does, or else without its API. `outage` then says why."""
    if access.transport.works_without_api and (outage := await find_outage(access.api)):
        return await observe_without_api(access, outage)
    return await observe(access, visit)


async def find_outage(api: Api) -> RefusedError | None:
    """Return why the API cannot be used, if it cannot. A request that it forbids is no outage."""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            await api.briefly().get("/api/v1/namespaces/kube-system")
    except TimeoutError:
        return UnreachableError(f"The API server at {api.server} does not answer in time.")
    except ApiError as error:
        return error if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR else None
    except RefusedError as error:
        return error
    return None


async def observe_without_api(access: Access, outage: RefusedError) -> Snapshot:
    access.working("", "the API cannot be read: looking for the control-plane nodes")
    try:
        found = await find_control_plane(access)
    except RefusedError as error:
        outage.args = (f"{outage}\n{error}",)
        raise outage from None
    machine = found.nodes[0].machine
    assert machine
    snapshot = Snapshot(
        f"ca:{machine.certificates['ca'].digest}",
        datetime.now(UTC),
        access.api.server,
        access.api.session.authority,
        tuple(found.nodes),
        {layout.KUBEADM_CONFIG: _config_shown_by(found.nodes)},
        warnings=tuple(found.findings),
        outage=str(outage),
        unreached=found.unreached,
        stored_members=found.members,
    )
    remember_secrets(snapshot)
    return snapshot


def _config_shown_by(nodes: Sequence[Node]) -> Document:
    """Return a kubeadm-config with the little that a rescue needs, and that manifests show."""
    version = min(manifest_version(node, layout.APISERVER) or node.kubelet for node in nodes)
    cluster = {
        "apiVersion": f"{GROUP}/{release(version).stored_config_api}",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{version}",
        "certificatesDir": pki_of(nodes[0]),
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "kubeadm-config"},
        "data": {"ClusterConfiguration": yamlio.dump(cluster)},
    }
