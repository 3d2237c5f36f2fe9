"""Keep kubehop's own way into the API open, whichever side of the rotation its kubeconfig is on."""

from collections.abc import Iterable

from kubehop.errors import RefusedError, UnreachableError
from kubehop.facts.rotation import OPEN_ENTRY, rotation_of
from kubehop.goals.certs.admin_login import borrow_login
from kubehop.goals.rotate import pki
from kubehop.host.collect import config_files
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.records import Rotation, read_record
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe, read_api
from kubehop.observe.outage.cluster import find_outage, observe_without_api

_TRIES = 4
"""Behind a load balancer, only some API servers may refuse the old kubeconfig so far."""


async def keep_a_login(access: Access, rotation: Rotation, nodes: Iterable[Node]) -> None:
    """Go on with a node's admin.conf, which at any moment is valid at every API server."""
    await access.api.session.also_trust(rotation.authorities)
    if not access.api.session.has_only_a_token:
        await borrow_login(access, nodes, "your certificate may end with this stage")


async def log_in(access: Access) -> Snapshot | None:
    """Make the API usable. If it is down for another reason, return what the nodes show."""
    for _ in range(_TRIES):
        outage = await find_outage(access.api) or await _follow_the_record(access)
        if not outage or isinstance(outage, UnreachableError):
            break
    if not outage:
        return None
    if not access.transport.works_without_api:
        raise outage
    return await _by_way_of_a_node(access, await observe_without_api(access, outage))


async def _follow_the_record(access: Access) -> RefusedError | None:
    """Trust what the open rotation does. Returns the failure if the API refuses on the way."""
    try:
        stored = await access.api.find(layout.api_path(layout.ROTATION)) or {}
        if text := (stored.get("data") or {}).get(OPEN_ENTRY):
            rotation = read_record(text, Rotation, layout.ROTATION)
            await access.api.session.also_trust(rotation.authorities)
            if rotation.authorities and "".join(rotation.begun[-1:]).endswith("distrust"):
                await keep_a_login(access, rotation, (await observe(access, no_workers)).nodes)
    except RefusedError as error:
        return error
    return None


async def _by_way_of_a_node(access: Access, snapshot: Snapshot) -> Snapshot | None:
    """Take the CA from a node that has proved to be this cluster's, and its login too."""
    node, path = snapshot.nodes[0], f"{snapshot.certificates_dir}/ca.crt"
    current = (await config_files(access.host(node), [path]))[path].data.decode(errors="replace")
    known = set(pki.certificates_in(access.api.session.authority))
    rotation = rotation_of(snapshot)
    await access.api.session.also_trust(current + (rotation.authorities if rotation else ""))
    if not await borrow_login(access, snapshot.nodes) or await find_outage(access.api):
        return snapshot
    is_outdated = known.isdisjoint(pki.certificates_in(current))
    if is_outdated and not rotation and not rotation_of(await read_api(access.api)):
        raise RefusedError(
            "The rotation has ended, and your kubeconfig is from before it. Use the one of "
            f"--write-kubeconfig, or copy {layout.ADMIN_CONF} from {node.name}."
        )
    return None
