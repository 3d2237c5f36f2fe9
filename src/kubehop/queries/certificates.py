"""Every certificate on every node, and those that are really served."""

from contextlib import suppress

from cryptography import x509

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import listening_on
from kubehop.host.inspect import read_certificate
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER
from kubehop.model.status import CertificateStatus
from kubehop.observe.access import Access
from kubehop.observe.outage.cluster import observe_despite_outage
from kubehop.plan.certificates import certificates_of
from kubehop.plan.nodes.kubelet_certificate import serving_renewal

_KUBELET_PORT = 10250


async def list_certificates(access: Access) -> tuple[list[CertificateStatus], list[str]]:
    """Return each node's certificates, and why some nodes could not be read."""
    snapshot = await observe_despite_outage(access)
    nodes = snapshot.nodes

    async def of_node(node: Node) -> list[CertificateStatus]:
        statuses, places = certificates_of(node), {}
        if manifest := node.document(APISERVER):
            renewal = next(
                (each.renewal for each in statuses if each.name == "apiserver"), "kubehop"
            )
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
            statuses.append(
                CertificateStatus(node.name, name, served.expires, served.names, renewal)
            )
        return statuses

    listed = await concurrently(map(of_node, nodes))
    unread = [node.unreadable for node in nodes if node.unreadable]
    if snapshot.outage:
        unread += [*snapshot.unreached.values(), f"The workers are unknown. {snapshot.outage}"]
    return [each for own in listed for each in own], unread
