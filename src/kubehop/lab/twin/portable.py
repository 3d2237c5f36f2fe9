"""Decide what can be copied to a twin. Each `against_` function returns the reason why not.

A twin's nodes are privileged containers on the operator's machine, and the cluster may be
compromised. So settings are copied, and nothing that chooses what code runs.
"""

import posixpath
import re
from pathlib import PurePosixPath

from kubehop.config.units import amount
from kubehop.diff.compare import pod_spec
from kubehop.diff.pods import container, host_path, spec_of
from kubehop.diff.redact.vault import MARKER
from kubehop.diff.shapes.container import flag_values
from kubehop.diff.shapes.objects import PROBES
from kubehop.lab.twin.stand_ins import STAND_INS
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.value import Document

OWN = "The twin has its own addresses and keys."
MACHINE = "It depends on the machine."
_OUTSIDE = "It needs a file or a service that the twin lacks."
_HIDDEN = "Its value may be a secret, and no secret reaches the twin."
_CODE = "Only settings are carried, and no images, programs or privileges."

_ADDRESS_FLAG = re.compile(
    r"--(advertise-.*|initial-.*|listen-(client|peer)-urls|etcd-(servers|ca|cert|key|prefix).*|name"
    r"|secure-port|.*cluster-(ip-range|cidr)|node-cidr-mask-size.*|allocate-node-cidrs|data-dir)"
)
_ANY_ADDRESS = re.compile(r"((https?://)?(0\.0\.0\.0|127\.0\.0\.1|localhost)(:\d+)?,?)+")
_NEEDS_MORE = re.compile(
    r"--cloud-provider=|--authorization-mode=(.*(Webhook|ABAC)|$)|--anonymous-auth=[fF0]"
    r"|--enable-admission-plugins=.*(PodSecurityPolicy|ImagePolicyWebhook|EventRateLimit)"
)
_NAMES_A_FILE = re.compile(r"--.*-(file|dir|path|config|certificate|authority|key)|--.*config")
_PKI = "/etc/kubernetes/pki"
_KUBEADMS = ("ca.crt", "ca.key", "front-proxy-ca.crt", "sa.key", "sa.pub")
_KUBEADMS_VOLUMES = ("k8s-certs", "etcd-certs", "etcd-data", "kubeconfig")
_SYSTEM = re.compile(
    r"/((proc|sys|dev|run|boot|root|s?bin|lib\w*|usr|var/(run|lib/(kube|containerd)\w*)"
    r"|etc/(systemd|cni|containerd|ssh|default|ld\.so.*|kubernetes/manifests))(/.*)?"
    r"|etc|var(/lib)?|)"
)
_MACHINE_SETTING = re.compile(
    r".*([cC]group|[rR]eserved|[sS]wap|ManagerPolicy|ManagerScope).*|(eviction|imageGC).*"
    r"|enforceNodeAllocatable|protectKernelDefaults|oomScoreAdj|providerID|registerWithTaints"
    r"|.*(Dir|File|Path|URL|Endpoint)|serverTLSBootstrap|userNamespaces|tracing"
)
_ADDRESS_SETTINGS = ("address", "port", "clusterDNS", "resolvConf", "authentication")
_HARMLESS = (
    *("tolerations", "priorityClassName", "hostAliases", "terminationGracePeriodSeconds"),
    *("strategy", "updateStrategy", "minReadySeconds", "revisionHistoryLimit"),
)
_MOST = {"cpu": 0.5, "memory": 2**31}


def against_edit(target: str, edit: Difference, live: Document) -> str:
    """Return why an edit cannot be copied, or nothing. `live` is the document that has it."""
    if target == KUBELET:
        return against_kubelet_setting(edit.path[0])
    if not (prefix := pod_spec(live)[0]):
        return "The twin keeps kubeadm's, for the lab's one build of CoreDNS."
    inside = edit.path[: len(prefix)] == prefix
    name, static = target.rpartition("/")[2], target in STATIC_PODS
    match edit.path[len(prefix) :] if inside else edit.path:
        case ("containers", own, *rest) if own == name and rest:
            return _against_container_edit(name, rest, edit.new, live, static)
        case ("volumes", volume, *_) if static:
            return against_volume(_volume(live, volume))
        case ("spec", key, *_) | (key, *_) if key in _HARMLESS:
            return ""
        case (*_, "labels" | "annotations", key):
            return OWN if "kubernetes.io/" in key or key in ("component", "tier", "k8s-app") else ""
    return _CODE


def _against_container_edit(
    name: str, path: list[str], value: object, live: Document, static: bool
) -> str:
    match path:
        case ["flags", flag] if static:
            values = flag_values(value if isinstance(value, str | list) else None)
            return against_flag(name, flag, values, live)
        case ["env", _, *_]:
            return against_variable(path[1], "valueFrom" in path or "valueFrom" in str(value))
        case ["resources", kind, resource]:
            unlimited = (kind, resource) == ("limits", "cpu")
            return "" if unlimited or (amount(value) or 0) <= _MOST.get(resource, 0) else MACHINE
        case ["volumeMounts", place, *_] if static:
            mounts = container(live, name).get("volumeMounts") or ()
            mount: Document = next((each for each in mounts if each["mountPath"] == place), {})
            if mount.keys() - {"name", "mountPath", "readOnly"} or _is_system(place):
                return MACHINE
            return against_volume(_volume(live, mount.get("name")))
        case [probe, setting] if probe in PROBES and setting.endswith(("Seconds", "Threshold")):
            return ""
        case [probe, "httpGet", *_] if probe in PROBES:
            return OWN
    return _CODE


def against_flag(part: str, flag: str, values: list[str], manifest: Document) -> str:
    """Return why a flag cannot be copied, or nothing. A removed flag has no values."""
    binds = flag.endswith(("-address", "-urls")) and not all(map(_ANY_ADDRESS.fullmatch, values))
    if binds or _ADDRESS_FLAG.fullmatch(flag):
        return OWN
    if any(map(MARKER.search, values)):
        return _HIDDEN
    if any(_NEEDS_MORE.match(f"{flag}={value}") for value in values or [""]):
        return _OUTSIDE
    for value in values:
        on_node = host_path(manifest, part, value) if value.startswith("/") else None
        if flag == "--audit-log-path":
            fine = not _is_system(on_node or value) if value.startswith("/") else value == "-"
        elif flag in STAND_INS:
            fine = not _is_system(on_node) and not _is_moved(manifest, on_node)
        else:
            is_path = value.startswith("/") or _NAMES_A_FILE.fullmatch(flag)
            fine = not is_path or value in (f"{_PKI}/{name}" for name in _KUBEADMS)
        if not fine:
            return _OUTSIDE
    return ""


def against_variable(name: object, indirect: bool) -> str:
    return _OUTSIDE if indirect or str(name).lower().endswith("_proxy") else ""


def against_volume(volume: Document) -> str:
    """Return why a volume cannot be copied, or nothing. A removed volume is empty."""
    if volume.get("name") in _KUBEADMS_VOLUMES:
        return OWN
    host = volume.get("hostPath") or {}
    plain = re.fullmatch("(File|Directory)(OrCreate)?|", host.get("type") or "")
    return "" if "emptyDir" in volume or (plain and not _is_system(host.get("path"))) else MACHINE


def against_kubelet_setting(name: str) -> str:
    if name in _ADDRESS_SETTINGS:
        return OWN
    return MACHINE if _MACHINE_SETTING.fullmatch(name) else ""


def _volume(pod: Document, name: object) -> Document:
    return next((each for each in spec_of(pod).get("volumes") or () if each["name"] == name), {})


def _is_moved(manifest: Document, path: str | None) -> bool:
    """Whether it lies in a certificates folder other than the twin's."""
    folder = (_volume(manifest, "k8s-certs").get("hostPath") or {}).get("path", _PKI).rstrip("/")
    return folder != _PKI and str(path).startswith(f"{folder}/")


def _is_system(path: object) -> bool:
    """Whether writing there could reach the machine's kernel, or run on the node."""
    if not isinstance(path, str) or not re.fullmatch(r"(/[\w@+.-]+)+/?", path, re.ASCII):
        return True
    return ".." in PurePosixPath(path).parts or bool(_SYSTEM.fullmatch(posixpath.normpath(path)))
