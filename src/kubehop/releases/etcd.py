"""Which etcd versions may follow each other. kubeadm enforces none of this."""

from kubehop.model.version import Version

# The patch that every member must run before its minor is left.
LAST_STOP = {
    # https://etcd.io/docs/v3.6/upgrades/upgrade_3_6/
    # Its image in registry.k8s.io: https://github.com/kubernetes/k8s.io/pull/9672
    Version(3, 5): Version(3, 5, 32),
    # https://etcd.io/docs/v3.7/upgrades/upgrade_3_7/
    Version(3, 6): Version(3, 6, 11),
}

# Before these, a member that gets a snapshot from its leader while it defragments can corrupt its
# data: https://github.com/etcd-io/etcd/pull/20650. They include the earlier fixes, in 3.4.4 and
# 3.5.6, of other ways in which defragmenting did so.
_DEFRAGMENT_FIXED = {
    Version(3, 4): Version(3, 4, 38),
    Version(3, 5): Version(3, 5, 23),
    Version(3, 6): Version(3, 6, 5),
}

# The first patches that serve /livez and /readyz, by etcd's changelogs.
_PROBES_ADDED = {Version(3, 4): Version(3, 4, 29), Version(3, 5): Version(3, 5, 11)}


def stops_before(running: Version, wanted: Version) -> list[Version]:
    """List the versions that a member must run next, on its way up to `wanted`."""
    if wanted.series <= running.series:
        return []
    following = Version(running.major, running.minor + 1)
    floor = LAST_STOP.get(running.series)
    stops = [floor] if floor and running < floor else []
    return [*stops, LAST_STOP.get(following, following)] if wanted.series > following else stops


def etcd_objection(running: Version, wanted: Version) -> str | None:
    """Why a member must not go straight up to `wanted`. Going down is the caller's to rule out."""
    if not (stops := stops_before(running, wanted)):
        return None
    cause = f"{wanted.series} is safe only from {stops[0]} or later"
    if stops[-1].series > running.series:
        cause = "it moves one minor at a time"
    way = " and then ".join(map(str, stops))
    return f"etcd cannot go from {running} to {wanted}: {cause}. Take it to {way} first."


def can_pin(kubeadm: Version, etcd: Version) -> bool:
    """Whether that kubeadm still writes flags that an etcd so old takes."""
    # https://github.com/kubernetes/kubernetes/pull/135701
    return kubeadm.series < Version(1, 36) or etcd.series >= Version(3, 6)


def first_with_probes(version: Version) -> Version | None:
    """Return the first release that serves /livez and /readyz. None if this one does."""
    first = _PROBES_ADDED.get(version.series)
    return first if first and version < first else None


def safe_to_defragment_from(version: Version) -> Version | None:
    """Return the release that this etcd must reach before it is defragmented. None if it has."""
    oldest = min(_DEFRAGMENT_FIXED)
    fixed = _DEFRAGMENT_FIXED.get(max(version.series, oldest))
    return fixed if fixed and version < fixed else None
