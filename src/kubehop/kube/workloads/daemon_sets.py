"""Move a DaemonSet's rollout on where a dead node has stalled it."""

from collections.abc import Collection

from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.value import Document

_GENERATION = "deprecated.daemonset.template.generation"
_POD_GENERATION = "pod-template-generation"


async def replace_next_pod(api: Api, daemon_set: Document, dead: Collection[str]) -> None:
    """Delete one outdated pod, if the pods on all living nodes are Ready.

    A pod on a dead node never ends, and uses up maxUnavailable. The controller then does nothing.
    """
    wanted = (daemon_set["metadata"].get("annotations") or {}).get(_GENERATION)
    labels = daemon_set["spec"]["template"]["metadata"].get("labels") or {}
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    pods = await api.list(layout.api_path("pod"), Document, labelSelector=selector)
    own = [pod for pod in pods if _is_owned(pod, daemon_set)]
    living = [pod for pod in own if pod["spec"].get("nodeName") not in dead]
    expected = daemon_set["status"].get("desiredNumberScheduled", 0) - len(dead)
    if not wanted or len(living) < expected or not all(map(_is_ready, living)):
        return
    for pod in living:
        metadata = pod["metadata"]
        if metadata["labels"].get(_POD_GENERATION) != wanted:
            only_this = {"preconditions": {"uid": metadata["uid"]}}
            await api.delete(layout.api_path(f"pod/{metadata['name']}"), only_this)
            return


def _is_owned(pod: Document, daemon_set: Document) -> bool:
    owners = pod["metadata"].get("ownerReferences") or ()
    return any(owner["uid"] == daemon_set["metadata"]["uid"] for owner in owners)


def _is_ready(pod: Document) -> bool:
    conditions = pod["status"].get("conditions") or ()
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return ready and not pod["metadata"].get("deletionTimestamp")
