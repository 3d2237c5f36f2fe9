"""Whether the CAs can be rotated, and which pods would not follow."""

from collections.abc import AsyncIterator
from datetime import datetime

from kubehop.errors import RefusedError
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.pods import stale_pods
from kubehop.host.collect import config_files
from kubehop.model.cluster.machine import signer_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.observe.access import Access

_OWNERS_JOB = (
    "Its owner must make the new CA. Then add it to each bundle and kubeconfig, have every "
    "certificate signed by it, and remove the old one."
)


async def read_authority(access: Access, node: Node, folder: str, name: str) -> pki.Authority:
    """Read a CA and its key. It refuses one that is external, or is part of a larger PKI."""
    paths = [f"{folder}/{name}.{kind}" for kind in ("crt", "key")]
    files = await config_files(access.host(node), paths)
    bundle, key = (files[p].data.decode(errors="replace") if p in files else "" for p in paths)
    publics = {pki.public_pem(each): each for each in pki.keys_in(key)}
    own = [each for each in pki.certificates_in(bundle) if pki.public_pem_of(each) in publics]
    if not own:
        raise RefusedError(f"{node.name} has no key for {paths[0]}, so that CA is external.")
    if own[0].issuer != own[0].subject:
        raise RefusedError(f"{paths[0]} on {node.name} is signed by a CA outside the cluster.")
    return pki.Authority(own[0], publics[pki.public_pem_of(own[0])])


async def check_authority(
    access: Access, snapshot: Snapshot, name: str, same_key: bool
) -> AsyncIterator[Finding]:
    found = set()
    for node in snapshot.control_planes:
        try:
            authority = await read_authority(access, node, snapshot.certificates_dir, name)
        except RefusedError as error:
            yield checks.EXTERNAL_CA.blocker(name, str(error), _OWNERS_JOB, waivable=False)
            return
        found.add(authority.certificate)
    if not same_key and (twin := _twin_of(snapshot.control_planes[0], name)):
        message = f"It is also the CA of {twin}.crt, so a new key would cut off the users of that."
        fix = "Give each a CA of its own first, or only extend them with --same-key."
        yield checks.CANNOT_ROTATE.blocker(name, message, fix)
    elif len(found) > 1:
        message = f"The control-plane nodes have different copies of {name}.crt."
        yield checks.CANNOT_ROTATE.blocker(name, message, "Give them all the newest one.")
    elif not same_key and found.pop().not_valid_after_utc < snapshot.taken:
        message = "It has expired, so no client can trust both the old CA and a new one."
        yield checks.CANNOT_ROTATE.blocker(name, message, "Run this with --same-key first.")


def _twin_of(node: Node, name: str) -> str:
    """Name another CA that is a copy of this one. Files are recognised by their content."""
    held = node.machine.certificates if node.machine else {}
    others = (each for each in held if each == signer_of(each) != name)
    return next((each for each in others if held[each] == held.get(name)), "")


async def check_kept_pods(access: Access, before: datetime, blocks: bool) -> list[Finding]:
    message = (
        "kubehop does not restart it, since that would lose the pod, its data or its work. If it "
        "has read the CA only once, it loses the API when the old CA ends."
    )
    fix = (
        "Restart it after the first stage, or let it finish. Waive this if it never calls the API."
    )
    _, kept = await stale_pods(access.api, before)
    return [
        checks.OLD_CA_IN_USE.finding(workload, message, fix, blocks=blocks)
        for workload in dict.fromkeys(pod.workload for pod in kept)
    ]
