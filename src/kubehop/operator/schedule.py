"""When the next round is due, as far as the resource alone can tell."""

from datetime import UTC, datetime, timedelta

from kubehop.model.value import Document
from kubehop.operator.resource import status_of

NEVER = datetime.max.replace(tzinfo=UTC)
_SOONEST = timedelta(seconds=5)


def next_round(resource: Document, last: datetime, interval: timedelta) -> datetime:
    """Return when to play the next round. `last` is when the last one ended."""
    status = status_of(resource)
    if status.observed_generation != resource["metadata"]["generation"]:
        return last
    if status.phase in ("Failed", "Paused"):
        return NEVER
    if status.phase in ("Ready", "AwaitingApproval"):
        days = (resource.get("spec") or {}).get("renewCertificatesBeforeDays")
        if not days:
            return NEVER
        due = status.certificates_expire - timedelta(days) if status.certificates_expire else last
        return max(due, last + interval)
    if not status.awaiting:
        return last + _SOONEST
    # The longer something has lasted, the less likely it is to end in the next minute.
    pause = min(max((last - status.awaiting.since) / 2, _SOONEST), interval)
    return status.awaiting.until or last + pause


def follows_the_cluster(resource: Document) -> bool:
    """Tell whether a change in the cluster, with none in the spec, calls for a new plan."""
    return status_of(resource).phase in ("Ready", "AwaitingApproval")
