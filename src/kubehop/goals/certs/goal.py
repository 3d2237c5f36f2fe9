"""List and renew certificates."""

from contextlib import suppress

from cryptography import x509
from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.engine.execute import (
    Approve,
    await_turn,
    join_jobs,
    require_unblocked,
    require_within,
    running,
)
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.runner import run_steps
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import listening_on
from kubehop.host.inspect import read_certificate
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.status import CertificateStatus
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.encryption import read_encryption
from kubehop.plan.certificates import certificates_of, plan_renewal
from kubehop.plan.nodes.kubelet_certificate import serving_renewal
from kubehop.steps.context import Run

_KUBELET_PORT = 10250


async def list_certificates(access: Access) -> tuple[list[CertificateStatus], list[str]]:
    """Each node's certificates, and why some node could not be read."""
    nodes = (await observe(access)).nodes

    async def of_node(node: Node) -> list[CertificateStatus]:
        found, places = certificates_of(node), {}
        if manifest := node.document(APISERVER):
            renewal = next((each.renewal for each in found if each.name == "apiserver"), "kubehop")
            places["served by the API server"] = listening_on(manifest), renewal
        if node.machine:
            places["served by the kubelet"] = ("127.0.0.1", _KUBELET_PORT), serving_renewal(node)
        for name, (place, renewal) in places.items():
            der = None
            with suppress(RefusedError):
                der = await access.host(node).served_certificate(*place)
            if not der:
                access.warn(node.name, f"cannot see the certificate {name}")
                continue
            served = read_certificate(x509.load_der_x509_certificate(der))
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
    snapshot = await observe(access)
    if await join_jobs(access, list(snapshot.nodes)):
        snapshot = await observe(access)
    plan = await _plan(access, snapshot, waivers)
    require_unblocked(plan.findings)
    if not await approve(plan):
        raise RefusedError("The renewal was not approved.")
    run = Run(access, snapshot, limits, plan.request.waives)
    async with running(run, "certs renew", interrupt):
        run.see(await observe(access))
        fresh = await _plan(access, run.snapshot, waivers)
        require_within(plan, fresh)
        await run_steps(run, fresh.hops[0].steps)
    return plan


async def _plan(access: Access, snapshot: Snapshot, waivers: tuple[str, ...]) -> Plan:
    encryption = await read_encryption(access, snapshot, plan_renewal(snapshot, waivers))
    return plan_renewal(replace(snapshot, encryption=encryption), waivers)
