"""`--try`: the first node goes back by itself unless the operator confirms the change."""

from msgspec.structs import replace

from kubehop.errors import InputError, RefusedError
from kubehop.model.cluster.encryption import keys_for
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Roll, Swap


def on_trial(snapshot: Snapshot, plan: Plan, seconds: int) -> Plan:
    """Return the plan with its first step on trial for that long."""
    _require_readable_afterwards(snapshot)
    [hop] = plan.hops
    first, *rest = hop.steps
    if isinstance(first, Swap):
        first = replace(first, trial=seconds)
    elif isinstance(first, Roll) and first.swap:
        first = replace(first, swap=replace(first.swap, trial=seconds))
    else:
        raise InputError("--try needs a change to a node's files. Leave it out for this one.")
    return replace(plan, hops=(replace(hop, steps=(first, *rest)),))


def _require_readable_afterwards(snapshot: Snapshot) -> None:
    """Refuse a trial after which the node could not read what it wrote meanwhile."""
    for name, keys in snapshot.encryption.nodes.items() if snapshot.encryption else ():
        for resource in {*keys.now, *keys.after}:
            if (key := keys_for(keys.after, resource)[0]) not in keys_for(keys.now, resource):
                raise RefusedError(
                    f"On trial, {name} would write {resource} with {key}, and could not read them "
                    "after going back. Leave out --try, or first add that key in second place."
                )
