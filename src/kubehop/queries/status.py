"""What runs on a cluster, and whether kubehop is at work on it."""

from http import HTTPStatus

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.engine.lock import live_run
from kubehop.kube.client import Api, ApiError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.status import Status
from kubehop.observe.access import Access
from kubehop.observe.api_alone import read_mirror_pods, read_versions
from kubehop.observe.outage.cluster import observe_despite_outage
from kubehop.observe.outage.symptoms import read_symptoms
from kubehop.plan.status import status_in_outage, status_of, with_mirror_pods

_ONLY_ON_NODES = "the processes that really run, certificates, unfinished jobs, etcd's health"


async def find_status(access: Access) -> Status:
    """Read the nodes, or only the API if the kubeconfig allows no more, or only the nodes."""
    if reason := await access.transport.why_unusable():
        return await status_from_api(access.api, reason)
    try:
        if (snapshot := await observe_despite_outage(access)).outage:
            return await _explain_outage(access, snapshot)
        status = replace(status_of(snapshot), run=await live_run(access.api))
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return await status_from_api(access.api, "To see them, use an administrator's kubeconfig.")
    if any(node.unread and node.control_plane for node in status.nodes):
        return with_mirror_pods(status, await read_mirror_pods(access.api))
    return status


async def _explain_outage(access: Access, snapshot: Snapshot) -> Status:
    names = [node.name for node in snapshot.nodes]
    symptoms = await concurrently(read_symptoms(access, node) for node in snapshot.nodes)
    return status_in_outage(snapshot, dict(zip(names, symptoms, strict=True)))


async def status_from_api(api: Api, fix: str) -> Status:
    """Log in to no node. A finding names what is not seen, and `fix` says how to see it."""
    status = with_mirror_pods(status_of(await read_versions(api)), await read_mirror_pods(api))
    unseen, run = _ONLY_ON_NODES, ""
    try:
        run = await live_run(api)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        unseen += ", whether a run is under way"
    message = f"The versions are those of the Nodes and the mirror pods. Not seen: {unseen}."
    finding = checks.API_ALONE.warning("the cluster", message, fix)
    return replace(status, run=run, findings=(finding, *status.findings))
