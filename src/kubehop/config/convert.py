"""kubeadm's own documents, from one API version to another."""

import copy
from collections.abc import Iterator

from kubehop.errors import InputError
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.value import Document

GROUP = "kubeadm.k8s.io"
APIS = ("v1beta2", "v1beta3", "v1beta4")

SECTIONS = {
    "apiServer": "apiServer",
    "controllerManager": "controllerManager",
    "scheduler": "scheduler",
    "etcd": "etcd.local",
}
"""Where each static pod's settings stand in a ClusterConfiguration."""
SECTION_OF = {
    ETCD: "etcd",
    APISERVER: "apiServer",
    CONTROLLER_MANAGER: "controllerManager",
    SCHEDULER: "scheduler",
}
"""By static pod, its name in `SECTIONS`."""

_ARGUMENTS = {
    "ClusterConfiguration": [f"{path}.extraArgs" for path in SECTIONS.values()],
    "InitConfiguration": ["nodeRegistration.kubeletExtraArgs"],
    "JoinConfiguration": ["nodeRegistration.kubeletExtraArgs"],
}
# The three kinds share no field name with different histories, so one table serves them all.
_SINCE_V1BETA3 = ("skipPhases", "patches", "nodeRegistration.imagePullPolicy")
_SINCE_V1BETA4 = (
    *(f"{path}.extraEnvs" for path in SECTIONS.values()),
    "caCertificateValidityPeriod",
    "certificateValidityPeriod",
    "dns.disabled",
    "dryRun",
    "encryptionAlgorithm",
    "etcd.external.httpEndpoints",
    "nodeRegistration.imagePullSerial",
    "proxy",
    "timeouts",
)
_UNTIL_V1BETA2 = ("dns.type", "useHyperKubeImage")
_UNTIL_V1BETA3 = ("apiServer.timeoutForControlPlane", "discovery.timeout")
LACKS = {
    "v1beta2": _SINCE_V1BETA3 + _SINCE_V1BETA4,
    "v1beta3": _UNTIL_V1BETA2 + _SINCE_V1BETA4,
    "v1beta4": _UNTIL_V1BETA2 + _UNTIL_V1BETA3,
}


def api_of(document: Document) -> str:
    """Return the version without its group, such as `v1beta4`."""
    api_version = document.get("apiVersion")
    if not isinstance(api_version, str) or not api_version:
        raise InputError(f"{_kind(document)} has no apiVersion. Add one, such as {GROUP}/v1beta4.")
    return api_version.rpartition("/")[2]


def convert(document: Document, api: str) -> Document:
    """Return a copy in the given version, without the fields it lacks. No defaults are added.

    Kinds other than Cluster-, Init- and JoinConfiguration are copied as they are.
    """
    result = copy.deepcopy(document)
    kind = _kind(document)
    if kind not in _ARGUMENTS:
        return result
    for version in (api_of(document), api):
        if version not in APIS:
            raise InputError(f"{kind}: {version!r} is not supported. Use {', '.join(APIS)}.")
    result["apiVersion"] = f"{GROUP}/{api}"
    for path in _ARGUMENTS[kind]:
        holder, key = locate(result, path)
        if holder.get(key) is not None:
            pairs = list(_arguments(document, path))
            listed = [{"name": name, "value": value} for name, value in pairs]
            holder[key] = listed if api == "v1beta4" else dict(pairs)
    if kind == "JoinConfiguration":
        _move_discovery_timeout(result, api)
    for path in LACKS[api]:
        holder, key = locate(result, path)
        holder.pop(key, None)
    return result


def extra_args(cluster_configuration: Document, section: str) -> dict[str, list[str]]:
    """Return each extra argument of one of `SECTIONS`, with its values in the order written."""
    values: dict[str, list[str]] = {}
    for name, value in _arguments(cluster_configuration, f"{SECTIONS[section]}.extraArgs"):
        values.setdefault(name, []).append(value)
    return values


def _arguments(document: Document, path: str) -> Iterator[tuple[str, str]]:
    holder, key = locate(document, path)
    written = holder.get(key)
    if written is None:
        return
    if isinstance(written, dict):
        written = [{"name": name, "value": written[name]} for name in sorted(written)]
    if not isinstance(written, list) or not all(isinstance(item, dict) for item in written):
        raise _misshapen(document, path, "a map, or a list of name and value")
    for item in written:
        name, value = item.get("name"), item.get("value")
        if not isinstance(name, str) or not isinstance(value, str | None):
            raise _misshapen(document, f"{path}: {name}", "a name with text in quotes as its value")
        yield name, value or ""


def _move_discovery_timeout(join: Document, api: str) -> None:
    old, new = "discovery.timeout", "timeouts.discovery"
    source, target = (old, new) if api == "v1beta4" else (new, old)
    holder, key = locate(join, source)
    if holder.get(key) is not None:
        siblings, name = locate(join, target)
        join[target.partition(".")[0]] = siblings | {name: holder[key]}


def locate(document: Document, path: str) -> tuple[Document, str]:
    """Return the mapping that holds a dotted path's last key, and that key.

    If that mapping is absent, an empty one stands in, which is not part of the document.
    """
    *parents, key = path.split(".")
    holder = document
    for depth, parent in enumerate(parents, 1):
        child = holder.get(parent)
        if not isinstance(child, dict | None):
            raise _misshapen(document, ".".join(parents[:depth]), "a mapping")
        holder = {} if child is None else child
    return holder, key


def _kind(document: Document) -> str:
    return str(document.get("kind", "The document"))


def _misshapen(document: Document, path: str, expected: str) -> InputError:
    return InputError(
        f"{_kind(document)}: {path} must be {expected}. "
        "Correct it; `kubehop config validate FILE` lists every mistake."
    )
