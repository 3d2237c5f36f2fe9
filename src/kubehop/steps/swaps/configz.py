"""Ask a restarted kubelet, through its /configz, whether it runs with what was written."""

from typing import Any

from kubehop.config.empty_fields import EMPTY_VALUES
from kubehop.diff.compare import compare
from kubehop.diff.kubelet_overrides import overrides
from kubehop.diff.merge import holds
from kubehop.diff.shapes.shape import overlap
from kubehop.errors import RefusedError
from kubehop.model.cluster.snapshot import Node
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.planning.steps import Swap
from kubehop.model.value import Document
from kubehop.observe.nodes import read_configz
from kubehop.plan.edits.find import read_render
from kubehop.steps.context import Run

_NOT_SHOWN_AS_WRITTEN = ("staticPodURLHeader", "tlsCertFile", "tlsPrivateKeyFile")


async def verify_kubelet(run: Run, before: Node, step: Swap) -> None:
    """Fail if a changed field has another value. The plan has named those that are overridden."""
    text = next((w.text for w in step.writes if w.path == before.kubelet_config_path), None)
    if not text or not step.kubelet:
        return
    known = [each.path for each in overrides(before)]
    changes = [
        change
        for change in compare(before.document(KUBELET) or {}, read_render(KUBELET, text))
        if change.path[0] not in _NOT_SHOWN_AS_WRITTEN
        and not any(overlap(change.path, path) for path in known)
    ]
    if not changes:
        return
    try:
        loaded = await read_configz(run.access.api, step.node)
    except RefusedError as error:
        # The process has been seen to start with that file, and the API may not reach kubelets.
        run.access.warn(step.node, f"its kubelet's /configz cannot confirm the settings: {error}")
        return
    if missing := [change.label for change in changes if not _shows(loaded, change)]:
        run.ledger.note(step.node, "its kubelet does not run with the new settings")
        raise RefusedError(
            f"{step.node}: the kubelet has restarted, but its /configz shows another "
            f"{', '.join(missing)}. Look for a flag or a drop-in with `systemctl cat kubelet`."
        )


def _shows(loaded: Document, change: Difference) -> bool:
    """/configz fills in defaults for what is unset or zero, and leaves out most that is false."""
    wanted: Any = change.new
    if wanted in ({}, []) and change.path[-1] in EMPTY_VALUES:
        merged = wanted == {} and loaded.get("mergeDefaultEvictionSettings")
        return bool(merged) or holds(loaded, change)
    if isinstance(wanted, dict):
        inner = (Difference((*change.path, key), "", None, each) for key, each in wanted.items())
        return all(_shows(loaded, each) for each in inner)
    if wanted is False:
        return not holds(loaded, Difference(change.path, "", None, True))
    if isinstance(wanted, list) and any(isinstance(item, dict) for item in wanted):
        return not holds(loaded, Difference(change.path, "", None, None))
    return not wanted or wanted == "0s" or holds(loaded, change)
