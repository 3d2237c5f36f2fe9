"""Ask the Eviction API to remove a pod, and read its refusal."""

from dataclasses import dataclass
from http import HTTPStatus

from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError, DeniedError
from kubehop.kube.workloads.pods import Pod


@dataclass(frozen=True)
class Refusal:
    text: str
    by_budget: bool = False


async def evict(api: Api, pod: Pod) -> Refusal | None:
    """Evict a pod, or return why not. None also stands for a pod that is gone.

    No refusal is final. Operators refuse with any code while they move the pod themselves.
    """
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.metadata.name, "namespace": pod.metadata.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    }
    try:
        await api.briefly().create(f"{pod.path}/eviction", eviction)
    except DeniedError as error:
        return Refusal(error.text)
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        # A conflict may be over the budget's status. If the pod was replaced, a list shows that.
        text = error.causes[0] if error.causes else str(error).partition(": ")[2]
        return Refusal(text, by_budget=error.status == HTTPStatus.TOO_MANY_REQUESTS)
    except RefusedError as error:
        return Refusal(str(error))
    return None
