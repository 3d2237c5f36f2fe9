"""Keep a removed machine from registering as a Node again.

Its kubelet's certificate cannot be revoked, so admission has to refuse it.
"""

import hashlib
import json

from kubehop.kube.client import Api
from kubehop.model.value import Document

_GROUP = "/apis/admissionregistration.k8s.io/v1"
_POLICIES = f"{_GROUP}/validatingadmissionpolicies"
_BINDINGS = f"{_GROUP}/validatingadmissionpolicybindings"
_WEBHOOKS = f"{_GROUP}/validatingwebhookconfigurations"
_NODE_CREATION = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "operations": ["CREATE"],
    "resources": ["nodes"],
}
_HOSTNAME = "kubernetes.io/hostname"
_LONGEST_NAME = 200


async def fence(api: Api, node: Document) -> str:
    """Refuse this Node's registration from now on. Returns kubectl's words for what does that."""
    name = node["metadata"]["name"]
    metadata = {"name": _name_for(name), "annotations": {"kubehop.io/format": "1"}}
    await lift_fence(api, name)  # An earlier machine of this name may have one.
    if await api.find(_POLICIES) is None:
        await api.ensure(_WEBHOOKS, {"metadata": metadata, "webhooks": [_webhook(node)]})
        return f"validatingwebhookconfiguration {metadata['name']}"
    await api.ensure(_POLICIES, {"metadata": metadata, "spec": _policy(node)})
    binding = {"policyName": metadata["name"], "validationActions": ["Deny"]}
    await api.ensure(_BINDINGS, {"metadata": metadata, "spec": binding})
    return f"validatingadmissionpolicy,validatingadmissionpolicybinding {metadata['name']}"


async def lift_fence(api: Api, name: str) -> None:
    for collection in (_BINDINGS, _POLICIES, _WEBHOOKS):
        await api.delete(f"{collection}/{_name_for(name)}")


def _name_for(node: str) -> str:
    is_short = len(node) <= _LONGEST_NAME
    return f"kubehop-removed-{node if is_short else hashlib.sha256(node.encode()).hexdigest()}"


def _policy(node: Document) -> Document:
    """From 1.30. A new machine of the same name has another ID, and may join."""
    name = node["metadata"]["name"]
    machine = node.get("status", {}).get("nodeInfo", {}).get("machineID", "")
    differs = f"object.?status.?nodeInfo.?machineID.orValue('') != {json.dumps(machine)}"
    message = "kubehop has removed this machine. Join it again with `kubehop nodes join`."
    return {
        "matchConstraints": {"resourceRules": [_NODE_CREATION | {"resourceNames": [name]}]},
        "validations": [{"expression": differs if machine else "false", "message": message}],
    }


def _webhook(node: Document) -> Document:
    """Before 1.30. Its Service does not exist, so the request fails with that Service's name."""
    hostname = (node["metadata"].get("labels") or {}).get(_HOSTNAME, node["metadata"]["name"])
    service = {"namespace": "kube-system", "name": "kubehop-has-removed-this-node"}
    return {
        "name": "removed-node.kubehop.io",
        "rules": [_NODE_CREATION],
        "objectSelector": {"matchLabels": {_HOSTNAME: hostname}},
        "clientConfig": {"service": service},
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
