"""Check that each node has disk space for the new binaries and images."""

from collections.abc import Iterator, Sequence

from kubehop.config.units import amount
from kubehop.model import layout
from kubehop.model.cluster.environment import Disk, HostFacts
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version

_MIB = 2**20
_LEAST_BINARY = 35 * _MIB  # No release's kubeadm, kubelet or kubectl is smaller.
_USUAL_BINARY = 70 * _MIB
_USUAL_IMAGE = 130 * _MIB  # The runtime keeps it both packed and unpacked.
_ETCD_LOG = 128 * _MIB  # etcd allocates a log file of 64 MB ahead of the one in use.
_EVICTION = {"nodefs.available": "10%", "imagefs.available": "15%"}
_SIGNALS = {"kubelet": "nodefs.available", "images": "imagefs.available"}


def check_disks(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    if not (environment := snapshot.surroundings):
        return
    for node in snapshot.nodes:
        facts = environment.hosts.get(node.name, HostFacts())
        pulls = [image.hop for image in environment.images.get(node.name, ())]
        for disk in facts.disks:
            if finding := _of_disk(node, facts, disk, pulls, hops):
                yield finding


def size_text(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size // _MIB} MiB"


def _of_disk(
    node: Node, facts: HostFacts, disk: Disk, pulls: Sequence[Version], hops: Sequence[Hop]
) -> Finding | None:
    """Judge one disk. Nothing is pruned between hops, so their needs add up."""
    subject, fix = f"{node.name}:{disk.mount}", "Free some disk space."
    if facts.leftovers >= _LEAST_BINARY:
        fix += f" kubeadm's old backups in /etc/kubernetes/tmp take {size_text(facts.leftovers)}."
    reserve, purpose = _reserve(node, disk)
    warning = None
    for version in (hop.version for hop in hops):
        binaries = sum(each <= version for each in facts.downloads if "binaries" in disk.uses)
        images = sum(each <= version for each in pulls if "images" in disk.uses)
        usual = binaries * _USUAL_BINARY + images * _USUAL_IMAGE
        message = (
            f"This disk has {size_text(disk.available)} free, and the hops up to {version} need "
            f"about {size_text(usual)}."
        )
        if disk.free < binaries * _LEAST_BINARY:
            return checks.DISK_SPACE.blocker(subject, message, fix, hop=version)
        if not warning and disk.available < usual + reserve:
            if reserve:
                message += f" {purpose} {size_text(reserve)}."
            warning = checks.DISK_SPACE.warning(subject, message, fix, hop=version)
    return warning


def _reserve(node: Node, disk: Disk) -> tuple[int, str]:
    """Return the bytes that must stay free, and the start of a sentence that says why."""
    # Setting any threshold switches the other defaults off.
    limits = (node.document(layout.KUBELET) or {}).get("evictionHard") or _EVICTION
    reserves = [(0, "")]
    for use in disk.uses:
        if use == "etcd":
            database = max((member.size for member in node.etcd), default=0)
            reserves.append((database + _ETCD_LOG, "To catch up after a restart, etcd may need"))
        elif use in _SIGNALS and isinstance(limits, dict):
            limit = _threshold(str(limits.get(_SIGNALS[use], 0)), disk.size)
            reserves.append(
                (limit, "The kubelet evicts pods and deletes images when free space is below")
            )
    return max(reserves)


def _threshold(limit: str, size: int) -> int:
    value = amount(limit.removesuffix("%")) or 0
    if not limit.endswith("%"):
        return int(value)
    return 0 if value == 100 else int(size * value / 100)  # 100% switches it off, as 0% does.
