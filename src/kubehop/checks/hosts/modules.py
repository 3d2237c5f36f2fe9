"""Check that every node's kernel can do what kube-proxy's next config asks of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Update
from kubehop.model.text import listed
from kubehop.model.value import Document


def new_modules(snapshot: Snapshot, hops: Sequence[Hop]) -> list[str]:
    """List the kernel modules that kube-proxy needs after those hops, and does not need now."""
    steps = (step for hop in hops for step in hop.steps if isinstance(step, Update))
    needed = {m for step in steps if step.key == layout.PROXY_CONFIG for m in _modules(step.after)}
    return sorted(needed - _modules(snapshot.objects.get(layout.PROXY_CONFIG, {})))


def check_modules(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    for name, facts in snapshot.surroundings.hosts.items() if snapshot.surroundings else ():
        if facts.missing_modules:
            yield checks.MISSING_MODULE.blocker(
                name,
                f"kube-proxy would need {listed(facts.missing_modules)}, which the kernel lacks.",
                "Install the kernel's modules on the node, or choose another mode or scheduler.",
            )


def _modules(config_map: Document) -> set[str]:
    with suppress(InputError):  # kube-proxy itself names what is wrong with it.
        config = yamlio.load((config_map.get("data") or {}).get("config.conf", "{}"), "kube-proxy")
        if config.get("mode") == "ipvs":
            return {"ip_vs", f"ip_vs_{(config.get('ipvs') or {}).get('scheduler') or 'rr'}"}
    return set()
