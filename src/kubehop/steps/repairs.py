"""Put back what kubeadm's upload leaves out of its ConfigMaps, also after a run was killed.

kubeadm drops comments and empty values such as `evictionHard: {}`. They exist nowhere else, so they
are stored in the cluster before kubeadm runs.
"""

from collections.abc import Sequence

from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.planning.steps import Update
from kubehop.model.records import FORMAT, read_record
from kubehop.model.value import Document, Value, to_json
from kubehop.observe.access import Access
from kubehop.steps.objects import ChangedMeanwhileError, write

_ENTRY = "repairs.json"


class Repair(Value, frozen=True):
    update: Update
    original: Document
    """The ConfigMap's data before kubeadm ran."""


class Repairs(Value, frozen=True):
    repairs: tuple[Repair, ...]
    format: int = FORMAT


async def store_repairs(api: Api, updates: Sequence[Update]) -> None:
    """Store the updates that must follow kubeadm's upload."""
    if not updates:
        return
    repairs = Repairs(tuple([Repair(each, await _data(api, each.key)) for each in updates]))
    metadata = {"name": layout.REPAIRS.partition("/")[2]}
    record = {"metadata": metadata, "data": {_ENTRY: to_json(repairs).decode()}}
    await api.ensure(layout.api_path("configmap"), record)


async def finish_repairs(access: Access) -> bool:
    """Make the stored updates where kubeadm has uploaded, and remove the record.

    Returns whether there was a record. Call it only when no kubeadm job runs.
    """
    api = access.api
    if not (text := (await _data(api, layout.REPAIRS)).get(_ENTRY)):
        return False
    for repair in read_record(text, Repairs, layout.REPAIRS).repairs:
        update = repair.update
        if await _data(api, update.key) in ({}, repair.original):
            continue
        try:
            await write(api, update.key, update.before, update.after)
            access.done(update.key, "has its comments and empty values again")
        except ChangedMeanwhileError as error:
            access.warn(update.key, f"{error} The newer value stays.")
    await api.delete(layout.api_path(layout.REPAIRS))
    return True


async def _data(api: Api, key: str) -> Document:
    config_map = await api.find(layout.api_path(key)) or {}
    return dict(config_map.get("data") or {})
