"""kubehop's namespace, and the rights that the pod transport needs in it."""

from contextlib import suppress

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError, DeniedError, is_denial
from kubehop.kube.pod_transport.manifest import LABELS
from kubehop.model.layout import NAMESPACE
from kubehop.model.value import Document

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
AT_ONCE = {"gracePeriodSeconds": 0}
"""Options that remove a pod's object without waiting for its kubelet."""

_PATH = f"/api/v1/namespaces/{NAMESPACE}"
_ENFORCE = "pod-security.kubernetes.io/enforce"
_PRIVILEGED = {
    f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")
}
# Exec over WebSocket is authorized as `get`, and from 1.35 as `create` too.
_RIGHTS = {"pods": ("create", "get", "list", "delete"), "pods/exec": ("create", "get")}
NO_ACCOUNT = "error looking up service account"
_FIXES = {
    "PodSecurity ": f"Run `kubectl label --overwrite namespace {NAMESPACE} {_ENFORCE}=privileged`.",
    "quota": f"Remove the ResourceQuota from the namespace {NAMESPACE}.",
    "disallowed by cluster policy": "Give the API servers --allow-privileged=true, over SSH.",
    NO_ACCOUNT: f"Run `kubectl create serviceaccount default --namespace {NAMESPACE}`.",
    "being terminated": f"Wait until the namespace {NAMESPACE} is gone, and try again.",
}
"""By the words in which the API server's own admission refuses."""


async def missing_rights(api: Api) -> list[str]:
    """List what the kubeconfig may not do in the namespace, such as `create pods/exec`."""

    async def is_allowed(verb: str, target: str) -> bool:
        resource, _, subresource = target.partition("/")
        asked = {"verb": verb, "resource": resource, "subresource": subresource}
        review = {"spec": {"resourceAttributes": asked | {"namespace": NAMESPACE}}}
        answer = await api.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(answer["status"]["allowed"])

    rights = [(verb, target) for target, verbs in _RIGHTS.items() for verb in verbs]
    answers = await concurrently(is_allowed(*right) for right in rights)
    return [" ".join(right) for right, allowed in zip(rights, answers, strict=True) if not allowed]


async def prepare_namespace(api: Api) -> None:
    """Create the namespace or label it for Pod Security, and remove the pods that have ended."""
    try:
        if not (namespace := await api.find(_PATH)):
            metadata = {"name": NAMESPACE, "labels": _PRIVILEGED}
            await api.ensure("/api/v1/namespaces", {"metadata": metadata})
            with suppress(RefusedError):  # The controller-manager makes it too, if one runs.
                await api.ensure(f"{_PATH}/serviceaccounts", {"metadata": {"name": "default"}})
        elif _ENFORCE not in namespace["metadata"].get("labels", {}):  # Another level is meant.
            await api.patch(_PATH, {"metadata": {"labels": _PRIVILEGED}})
    except (ApiError, DeniedError) as error:
        raise RefusedError(
            f"kubehop cannot set up its namespace. {str(error).rstrip('.')}. Have it made with "
            f"`kubectl create namespace {NAMESPACE}` and "
            f"`kubectl label namespace {NAMESPACE} {_ENFORCE}=privileged`."
        ) from None
    await remove_ended_pods(api)


async def remove_ended_pods(api: Api) -> None:
    """Remove those of a killed run that could not remove themselves, as while the API was away."""
    ours = ",".join(f"{key}={value}" for key, value in LABELS.items())
    pods = await api.list(PODS, Document, labelSelector=ours)
    ended = (pod["metadata"]["name"] for pod in pods if has_ended(pod))
    await concurrently(api.delete(f"{PODS}/{name}", AT_ONCE) for name in ended)


def has_ended(pod: Document) -> bool:
    is_deleted = "deletionTimestamp" in pod["metadata"]
    return is_deleted or pod["status"].get("phase") in ("Succeeded", "Failed")


def refusal(node: str, error: RefusedError) -> RefusedError:
    """Explain that admission has refused a node's pod, or a command in it."""
    said = str(error).rstrip(".")
    fix = f"Exempt the namespace {NAMESPACE} from that policy, or use --transport ssh."
    if not is_denial(said):  # A policy may use any words.
        fix = next((own for sign, own in _FIXES.items() if sign in said), fix)
    return RefusedError(f"{node}: its pod was refused. {said}. {fix}")
