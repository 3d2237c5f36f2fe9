"""Edit IDs from the time of plan format 1. An edit with a hidden value has another ID now."""

import hashlib
import json
from collections.abc import Collection, Iterable

from kubehop.diff.redact.format1 import format1_value
from kubehop.diff.redact.vault import vault
from kubehop.model.planning.plan import Edit


def current_ids(given: Collection[str], edits: Iterable[Edit]) -> tuple[str, ...]:
    """Replace each ID from plan format 1 by the ID that its edit has now."""
    by_id = {edit.id: edit for edit in edits} if given else {}
    if by_id.keys() >= set(given):
        return tuple(given)
    renamed = {_former_id(edit): edit.id for edit in by_id.values()}
    return tuple(renamed.get(ident, ident) for ident in given)


def _former_id(edit: Edit) -> str:
    live = format1_value(vault().reveal(edit.live), edit.path)
    text = json.dumps([edit.target, edit.path, live], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:8]
