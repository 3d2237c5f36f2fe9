"""The plan that waits for approval, or has it. It is stored, so that it outlasts a restart."""

import base64
import gzip
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from kubehop.goals.reconcile.goal import PlannedReconcile, Reconcile
from kubehop.goals.reconcile.parts import later_settings, whole_plan
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.planning.plan import Intent, Plan
from kubehop.model.value import Value, to_json
from kubehop.plan.approval import intents_of
from kubehop.plan.state import digest

KEY = "configmap/kubehop-offer"
_ENTRY = "offer.json.gz"
_FORMAT = 1


class _Group(Value, frozen=True):
    """The effects that these nodes share. Thousands of workers fit into one group."""

    nodes: tuple[str, ...]
    effects: tuple[str, ...]


class Offer(Value, frozen=True):
    """All that one plan does, as digests."""

    cluster: str
    groups: tuple[_Group, ...]
    start: str
    """The cluster's fingerprint before the run. An approval that is used up fits no later plan."""
    format: int = _FORMAT

    @property
    def digest(self) -> str:
        # The letter keeps YAML from reading it as a number.
        return f"p{digest(to_json(self).decode())[:15]}"

    def covers(self, goal: Reconcile, planned: PlannedReconcile) -> bool:
        """Tell whether a plan stays within this one. Doing less is progress."""
        plan, settings = planned.plan, goal.file.settings
        if settings and self._holds(later_settings(settings)):  # Their turn may have come by now.
            plan = whole_plan(planned.snapshot, replace(planned.parts, before=None), goal.limits)
        return plan.cluster == self.cluster and self._holds(intents_of(plan))

    def includes(self, plan: Plan, start: str) -> bool:
        """Tell the same of a single goal's plan."""
        return (plan.cluster, start) == (self.cluster, self.start) and self._holds(intents_of(plan))

    def _holds(self, intents: Iterable[Intent]) -> bool:
        nodes_by_effect: dict[str, frozenset[str]] = {}
        for group in self.groups:
            nodes_by_effect |= dict.fromkeys(group.effects, frozenset(group.nodes))
        return all(each.node in nodes_by_effect.get(_effect(each), ()) for each in intents)


def offer_of(plan: Plan, fingerprint: str) -> Offer:
    nodes_by_effect: dict[str, set[str]] = defaultdict(set)
    for intent in intents_of(plan):
        nodes_by_effect[_effect(intent)].add(intent.node)
    effects_by_nodes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for effect, nodes in sorted(nodes_by_effect.items()):
        effects_by_nodes[tuple(sorted(nodes))].append(effect)
    groups = (_Group(nodes, tuple(effects)) for nodes, effects in effects_by_nodes.items())
    return Offer(plan.cluster, tuple(groups), fingerprint)


def _effect(intent: Intent) -> str:
    return digest(intent.what)[:24]


async def read_offer(api: Api) -> Offer | None:
    """Return the stored offer. One that cannot be read counts as none, and so approves nothing."""
    stored = await api.find(layout.api_path(KEY)) or {}
    try:
        packed = base64.b64decode(stored["binaryData"][_ENTRY])
        offer = msgspec.json.decode(gzip.decompress(packed), type=Offer)
    except (LookupError, ValueError, OSError, EOFError, zlib.error):
        return None
    return offer if offer.format == _FORMAT else None


async def store_offer(api: Api, offer: Offer) -> None:
    packed = base64.b64encode(gzip.compress(to_json(offer), mtime=0)).decode()
    config_map = {"metadata": {"name": KEY.partition("/")[2]}, "binaryData": {_ENTRY: packed}}
    await withdraw_offer(api)
    await api.ensure(layout.api_path("configmap"), config_map)


async def withdraw_offer(api: Api) -> None:
    if await api.find(layout.api_path(KEY)):
        await api.delete(layout.api_path(KEY))
