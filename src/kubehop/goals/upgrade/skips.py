"""Skips that are stored in the cluster, so that nobody has to remember a flag."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubehop.engine.lock import require_unlocked
from kubehop.errors import InputError
from kubehop.facts.versions import choices_object, choices_of
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.observe.cluster import read_api
from kubehop.plan.phases import canonical


async def change_skips(api: Api, add: Sequence[str], remove: Sequence[str]) -> tuple[str, ...]:
    """The skips that are stored afterwards."""
    added, removed = list(map(canonical, add)), list(map(canonical, remove))
    snapshot = await read_api(api)
    stored = choices_of(snapshot)
    for name in removed:
        if parent := next((each for each in stored.skips if name.startswith(f"{each}/")), None):
            raise InputError(f"The stored skip is {parent}, which covers {name}. Remove that one.")
    kept = [s for s in stored.skips if not any(f"{s}/".startswith(f"{r}/") for r in removed)]
    wanted = tuple(dict.fromkeys([*kept, *added]))
    if wanted != stored.skips:
        await store_skips(api, snapshot, wanted)
    return wanted


async def store_skips(api: Api, snapshot: Snapshot, skips: tuple[str, ...]) -> None:
    wanted = with_skips(snapshot, skips).objects[layout.CHOICES]
    await require_unlocked(api)  # A run plans again before each hop, and would read them.
    if layout.CHOICES in snapshot.objects:
        await api.replace(layout.api_path(layout.CHOICES), wanted)
    else:
        await api.create(layout.api_path("configmap"), wanted)


def with_skips(snapshot: Snapshot, skips: tuple[str, ...]) -> Snapshot:
    """The cluster as it would be with those skips stored."""
    if "preflight" in skips:
        raise InputError("preflight cannot be skipped. Waive a check by name.")
    fresh = choices_object(replace(choices_of(snapshot), skips=skips))
    stored = snapshot.objects.get(layout.CHOICES, fresh) | {"data": fresh["data"]}
    return replace(snapshot, objects=snapshot.objects | {layout.CHOICES: stored})
