"""Checks for certificates that expire during an upgrade, or that it cannot renew."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from kubehop.facts.expiry import VITAL
from kubehop.model.cluster.machine import Machine, signer_of
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Roll, Swap
from kubehop.model.status import CertificateStatus
from kubehop.model.version import Version

_SWAP, _DRAIN = timedelta(minutes=1), timedelta(minutes=5)
_CERTAIN = timedelta(hours=1)
_MARGIN = timedelta(days=30)  # A route may be spread over several maintenance windows.
_CA_NOTICE = timedelta(days=365)
_EXTEND = "Extend it with `kubehop rotate ca --same-key`."


def check_certificates(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    ends = _ends(snapshot.taken, hops)
    swaps = [step for hop in hops for step in hop.all_steps if isinstance(step, Swap)]
    for node in snapshot.control_planes:
        own = [swap for swap in swaps if swap.node == node.name and APISERVER in swap.restart]
        if not node.machine or not own:
            continue
        renewed = any(swap.renew for swap in own)
        for name, certificate in node.machine.certificates.items():
            expires = certificate.expires
            if name == "kubelet.conf" or expires > max(ends.values()) + _MARGIN:
                continue
            if renewed and _renewable(node.machine, name):
                continue
            vital = name in VITAL and expires < snapshot.taken + _CERTAIN
            yield checks.CERTIFICATE_EXPIRY.finding(
                f"{name} on {node.name}",
                f"This certificate expires at {expires:%Y-%m-%d %H:%M} UTC, and this run does not "
                "renew it.",
                how_to_renew(node.machine, name),
                blocks=vital,
                hop=next((version for version, end in ends.items() if expires < end), None),
            )
        yield from _external(node.name, node.machine, own[0].version)


def check_authorities(
    certificates: Iterable[CertificateStatus], now: datetime
) -> Iterator[Finding]:
    """Warn of each CA that ends within a year."""
    ends = {each.name: each.expires for each in certificates if each.name == signer_of(each.name)}
    for name, expires in ends.items():
        if expires < now + _CA_NOTICE:
            message = f"This CA ends on {expires:%Y-%m-%d}. No certificate of it works after that."
            yield checks.CERTIFICATE_EXPIRY.warning(name, message, _EXTEND)


def _ends(start: datetime, hops: Sequence[Hop]) -> dict[Version, datetime]:
    """Estimate when each hop ends."""
    ends, now = {}, start
    for hop in hops:
        now += _SWAP * sum(isinstance(step, Swap) for step in hop.all_steps)
        now += _DRAIN * sum(isinstance(step, Roll) and step.drain for step in hop.all_steps)
        ends[hop.version] = now
    return ends


def _renewable(machine: Machine, name: str) -> bool:
    return name != signer_of(name) and signer_of(name) in machine.signers


def how_to_renew(machine: Machine, name: str) -> str:
    if name == signer_of(name):
        return _EXTEND if name in machine.signers else "Have the owner of its key extend it."
    if _renewable(machine, name):
        return "Run `kubehop certs renew`."
    return "Get a new one from whoever holds its CA's key."


def _external(node: str, machine: Machine, version: Version) -> Iterator[Finding]:
    if "ca" in machine.signers:
        return
    names = sorted(
        name
        for name in machine.certificates
        if name not in ("kubelet.conf", signer_of(name)) and not _renewable(machine, name)
    )
    message = f"The key that signs {', '.join(names)} is not on the node, so they are not renewed."
    fix = "Get new ones from whoever holds that key, before they expire."
    yield checks.EXTERNAL_CA.warning(node, message, fix, hop=version)
