"""Which etcd versions may follow each other. kubeadm enforces none of this."""

from kubehop.model.version import Version

# The patch that every member must run before its minor is left.
LAST_STOP = {
    # Below it, members removed long ago can come back.
    # https://etcd.io/blog/2025/zombie_members_upgrade/
    Version(3, 5): Version(3, 5, 26),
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


def etcd_objection(running: Version, wanted: Version) -> str | None:
    """Why a member must not go straight up to `wanted`. Going down is the caller's to rule out."""
    if wanted.series <= running.series:
        return None
    following = Version(running.major, running.minor + 1)
    floor = LAST_STOP.get(running.series)
    stops = [floor] if floor and running < floor else []
    cause = f"{following} is safe only from {floor} or later"
    if wanted.series > following:
        stops.append(LAST_STOP.get(following, following))
        cause = "it moves one minor at a time"
    if not stops:
        return None
    way = " and then ".join(map(str, stops))
    return f"etcd cannot go from {running} to {wanted}: {cause}. Take it to {way} first."


def safe_to_defragment_from(version: Version) -> Version | None:
    """Return the release that this etcd must reach before it is defragmented. None if it has."""
    oldest = min(_DEFRAGMENT_FIXED)
    fixed = _DEFRAGMENT_FIXED.get(max(version.series, oldest))
    return fixed if fixed and version < fixed else None
