"""List and renew certificates."""

from kubehop.api.arguments import checked_names
from kubehop.api.calls import DEFAULT_LIMITS, Approve, on_cluster, reach
from kubehop.errors import RefusedError
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.status import CertificateStatus
from kubehop.observe.connection import Connection
from kubehop.queries.certificates import list_certificates


def get_certificates(connection: Connection) -> list[CertificateStatus]:
    """Return every certificate on every node. Raises RefusedError if a node cannot be read."""
    certificates, unread = on_cluster(connection, list_certificates)
    if unread:
        raise RefusedError("\n".join(unread))
    return certificates


def renew_certificates(
    connection: Connection,
    *,
    approve: Approve,
    waivers: tuple[str, ...] = (),
    limits: Limits = DEFAULT_LIMITS,
    listener: Listener = ignore,
) -> Plan:
    """Plan, ask `approve`, and renew. Returns the plan that was approved."""
    goal = RenewCertificates(checked_names("waivers", waivers))
    return on_cluster(connection, lambda access: reach(access, goal, approve, limits), listener)
