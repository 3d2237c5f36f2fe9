"""List and renew certificates."""

from contextlib import suppress

from cryptography import x509

from kubehop.apply.context import Run
from kubehop.apply.runner import run_steps
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.host.inspect import read_certificate
from kubehop.model.layout import APISERVER
from kubehop.model.limits import Limits
from kubehop.model.plan import Plan
from kubehop.model.snapshot import Node
from kubehop.model.status import CertificateStatus
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe
from kubehop.plan.certificates import certificates_of, plan_renewal
from kubehop.plan.endpoints import listening_on
from kubehop.workflows.execute import Approve, await_turn, join_jobs, require_unblocked, running
from kubehop.workflows.interrupt import Interrupt

_KUBELET_PORT = 10250


async def list_certificates(access: Access) -> tuple[list[CertificateStatus], list[str]]:
    """Each node's certificates, and why some node could not be read."""
    nodes = (await observe(access)).nodes

    async def of_node(node: Node) -> list[CertificateStatus]:
        found, places = certificates_of(node), {}
        if manifest := node.document(APISERVER):
            places["served by the API server"] = listening_on(manifest), "kubehop"
        if node.machine:
            places["served by the kubelet"] = ("127.0.0.1", _KUBELET_PORT), "the kubelet"
        for name, (place, renewal) in places.items():
            der = None
            with suppress(RefusedError):
                der = await access.host(node).served_certificate(*place)
            if not der:
                access.warn(node.name, f"cannot see the certificate {name}")
                continue
            served = read_certificate(x509.load_der_x509_certificate(der))
            own = next((each.renewal for each in found if each.name == "apiserver"), renewal)
            renewal = own if renewal == "kubehop" else renewal
            found.append(CertificateStatus(node.name, name, served.expires, served.names, renewal))
        return found

    listed = await concurrently(map(of_node, nodes))
    unread = [node.unreadable for node in nodes if node.unreadable]
    return [each for own in listed for each in own], unread


async def renew_certificates(
    access: Access,
    waivers: tuple[str, ...],
    limits: Limits,
    approve: Approve,
    interrupt: Interrupt | None = None,
) -> Plan:
    await await_turn(access)
    snapshot = await observe(access, no_workers)
    if await join_jobs(access, list(snapshot.nodes)):
        snapshot = await observe(access, no_workers)
    plan = plan_renewal(snapshot, waivers)
    require_unblocked(plan.findings)
    if not await approve(plan):
        raise RefusedError("The renewal was not approved.")
    run = Run(access, snapshot, limits, plan.request.waives)
    async with running(run, "certs renew", interrupt):
        await run_steps(run, plan.hops[0].steps)
    return plan
