"""The CustomResourceDefinition, generated from the spec's and the status's models."""

import msgspec

from kubehop.model.planning.limits import WIDTH
from kubehop.model.value import Document
from kubehop.operator.resource import GROUP, KIND, NAME, PLURAL, VERSION, ClusterStatus
from kubehop.operator.spec import Spec

_KEPT = ("type", "description", "enum", "pattern", "minimum", "maximum", "required", "format")
_COLUMNS = {
    "Version": ("string", ".status.version"),
    "Target": ("string", ".spec.version"),
    "Phase": ("string", ".status.phase"),
    "Progress": ("string", ".status.progress"),
    "Since": ("date", ".status.awaiting.since"),
}


def definition() -> Document:
    spec, status = (
        _structural(schema, schema["$defs"])
        for schema in (Spec.model_json_schema(), msgspec.json.schema(ClusterStatus))
    )
    # A resource with no status at all would count as ready for kstatus.
    status["default"] = {"observedGeneration": -1}
    schema = {
        "type": "object",
        "description": "The cluster that it is in. Whoever can write it is root on every node.",
        "properties": {
            "metadata": {
                "type": "object",
                "properties": {"name": {"type": "string", "enum": [NAME]}},
            },
            "spec": spec,
            "status": status,
        },
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path}
            for name, (kind, path) in _COLUMNS.items()
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": KIND, "plural": PLURAL, "singular": KIND.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]},
    }


def _structural(schema: Document, named: Document) -> Document:
    """Turn a JSON Schema into the kind that Kubernetes takes: no references, and no null."""
    if reference := schema.get("$ref"):
        schema = named[reference.rpartition("/")[2]] | schema | {"$ref": None}
    if choices := schema.get("anyOf"):
        [only] = (each for each in choices if each.get("type") != "null")
        return _structural(only | schema | {"anyOf": None}, named)
    result = {key: schema[key] for key in _KEPT if schema.get(key)}
    if "enum" in result:
        result["type"] = "string"
    if result.get("pattern") == f"^{WIDTH}$":
        del result["type"]
        result["x-kubernetes-int-or-string"] = True
    if "items" in schema:
        result["items"] = _structural(schema["items"], named)
    if fields := schema.get("properties"):
        result["properties"] = {key: _structural(each, named) for key, each in fields.items()}
    elif result.get("type") == "object":
        result["x-kubernetes-preserve-unknown-fields"] = True
    return result
