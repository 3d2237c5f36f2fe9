"""The Kubernetes API: stored objects, resource versions, selectors and merge patches."""

import re
from urllib.parse import unquote

from kubehop.model import selector

PATH = re.compile(
    r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<subresource>.+))?"
)
HEARTBEATS = "kube-node-lease"
"""The Leases of that namespace, which count as a resource of their own."""
RESOURCES = (
    *("clusterrolebindings", "clusterroles", "configmaps", "daemonsets", "deployments", "jobs"),
    *("leases", "mutatingwebhookconfigurations", "namespaces", "nodes", "persistentvolumes"),
    *("poddisruptionbudgets", "pods", "secrets", "validatingwebhookconfigurations"),
    *("volumeattachments", "kubeadmclusters", "events", HEARTBEATS),
    *("validatingadmissionpolicies", "validatingadmissionpolicybindings"),
    *("apiservices", "statefulsets"),
)


class StatusError(Exception):
    def __init__(self, code, reason):
        self.code, self.body = code, {"kind": "Status", "reason": reason, "message": reason}


class ApiServer:
    """Every object lies in kube-system or in no namespace, so its name is its key."""

    def __init__(self):
        self.objects = {resource: {} for resource in RESOURCES}
        self.revision = 1000

    def get(self, resource, name):
        if name not in self.objects[resource]:
            raise StatusError(404, "NotFound")
        return self.objects[resource][name]

    def list(self, resource, params):
        labels = selector.parse(params.get("labelSelector", ""))
        items = [
            each
            for _, each in sorted(self.objects[resource].items())
            if selector.matches(labels, each["metadata"].get("labels", {}))
            and has_field(each, params.get("fieldSelector"))
        ]
        return {"metadata": {"resourceVersion": str(self.revision)}, "items": items}

    def create(self, resource, body):
        if body["metadata"]["name"] in self.objects[resource]:
            raise StatusError(409, "AlreadyExists")
        return self._store(resource, body, {"uid": f"uid-{self.revision}"})

    def replace(self, resource, name, body):
        old = self.get(resource, name)
        if body["metadata"].get("resourceVersion") not in (
            None,
            old["metadata"]["resourceVersion"],
        ):
            raise StatusError(409, "Conflict")
        metadata = {"uid": old["metadata"]["uid"]}
        if generation := old["metadata"].get("generation"):
            metadata["generation"] = generation + (body["spec"] != old["spec"])
        status = {"status": old["status"]} if "status" in old else {}
        return self._store(resource, body | status, metadata)

    def patch_status(self, resource, name, patch):
        old = self.get(resource, name)
        return self._store(resource, merged(old, {"status": patch["status"]}), {})

    def patch(self, resource, name, patch):
        return self.replace(resource, name, merged(self.get(resource, name), patch))

    def delete(self, resource, name, options=None):
        old = self.get(resource, name)
        if (options or {}).get("preconditions", {}).get("uid") not in (
            None,
            old["metadata"]["uid"],
        ):
            raise StatusError(409, "Conflict")
        return self.objects[resource].pop(name)

    def _store(self, resource, body, metadata):
        self.revision += 1
        metadata = body["metadata"] | metadata | {"resourceVersion": str(self.revision)}
        stored = self.objects[resource][metadata["name"]] = body | {"metadata": metadata}
        return stored


def parse_path(path):
    """Return the resource, the name and the subresource."""
    match = PATH.fullmatch(unquote(path))
    assert match, f"the API in memory does not serve {path}"
    assert match["resource"] in RESOURCES, f"the API in memory does not serve {path}"
    if match["namespace"] == HEARTBEATS:
        return HEARTBEATS, match["name"], match["subresource"]
    home = "default" if match["resource"] == "events" else "kube-system"
    home = "kube-public" if match["name"] == "cluster-info" else home
    assert match["namespace"] in (None, home), f"there is no such namespace: {path}"
    return match["resource"], match["name"], match["subresource"]


def has_field(document, field_selector):
    if not field_selector:
        return True
    section, key, value = re.fullmatch(r"(?:(\w+)\.)?(\w+)=([\w./-]+)", field_selector).groups()
    return (document[section] if section else document).get(key) == value


def merged(document, patch):
    """Apply a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    result = dict(document or {})
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
