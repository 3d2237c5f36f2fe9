"""Whether each addon is kubeadm's to upgrade, found by looking."""

from collections.abc import Iterator, Mapping
from typing import Literal
from urllib.parse import urlsplit

from kubehop import yamlio
from kubehop.diff.pods import container, image_version, spec_of
from kubehop.errors import InputError
from kubehop.facts.endpoints import is_own_server
from kubehop.facts.versions import choices_of
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Addon
from kubehop.model.selector import matches
from kubehop.model.value import Document

WORKLOADS = {"coredns": layout.COREDNS, "kube-proxy": layout.PROXY}
SECTIONS: dict[str, Literal["dns", "proxy"]] = {"coredns": "dns", "kube-proxy": "proxy"}
"""Where each has its `disabled` in a ClusterConfiguration."""

_SELECTORS = {"coredns": {"k8s-app": "kube-dns"}, "kube-proxy": {"k8s-app": "kube-proxy"}}
_OWNER_MARKS = {
    "meta.helm.sh/release-name": "Helm",
    "helm.sh/chart": "Helm",
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "addonmanager.kubernetes.io/mode": "the addon manager",
}


def addons_of(snapshot: Snapshot, overrules: Mapping[str, str] | None = None) -> dict[str, Addon]:
    chosen = {**choices_of(snapshot).addons, **(overrules or {})}
    if unknown := chosen.keys() - WORKLOADS.keys():
        raise InputError(f"There is no addon {min(unknown)!r}. Use coredns or kube-proxy.")
    return {name: _addon(snapshot, name, chosen.get(name)) for name in WORKLOADS}


def _addon(snapshot: Snapshot, name: str, choice: str | None) -> Addon:
    workload = snapshot.objects.get(WORKLOADS[name])
    if not workload:
        others = [key for key in snapshot.objects if key.startswith("deployment/")]
        if name == "coredns" and others:
            return Addon(name, "foreign", f"{others[0]} serves DNS")
        return Addon(name, "absent", f"there is no {WORKLOADS[name]}")
    version = image_version(workload, name)
    if choice == "foreign":
        return Addon(name, "foreign", "the operator says so", version)
    if not container(workload, name):
        return Addon(name, "foreign", f"it has no container named {name}")
    if choice == "managed":
        return Addon(name, "managed", "the operator says so", version)
    if sign := next(_signs_of_another_owner(snapshot, name, workload), None):
        return Addon(name, "foreign", sign, version)
    # `auto` asks for a fresh look, and this field may be kubehop's own record of an earlier one.
    if not choice and (snapshot.cluster_configuration.get(SECTIONS[name]) or {}).get("disabled"):
        return Addon(name, "foreign", f"kubeadm-config has {SECTIONS[name]}.disabled", version)
    return Addon(name, "managed", "it is kubeadm's", version)


def _signs_of_another_owner(snapshot: Snapshot, name: str, workload: Document) -> Iterator[str]:
    metadata = workload["metadata"]
    marks = {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}
    yield from (f"{owner} manages it" for mark, owner in _OWNER_MARKS.items() if mark in marks)
    if (manager := marks.get("app.kubernetes.io/managed-by", "kubeadm")) != "kubeadm":
        yield f"{manager} manages it"
    yield from (f"a {each['kind']} owns it" for each in metadata.get("ownerReferences") or ())
    if workload["spec"].get("selector") != {"matchLabels": _SELECTORS[name]}:
        yield "it has a selector of its own"
    volumes = spec_of(workload).get("volumes") or ()
    if name not in [(volume.get("configMap") or {}).get("name") for volume in volumes]:
        yield f"it does not use the ConfigMap {name}"
    if f"configmap/{name}" not in snapshot.objects:
        yield f"the ConfigMap {name} is gone"
    if name == "kube-proxy":
        yield from _signs_of_parking(snapshot, workload)


def _signs_of_parking(snapshot: Snapshot, daemon_set: Document) -> Iterator[str]:
    selector = {"matchLabels": spec_of(daemon_set).get("nodeSelector")}
    scheduled = (daemon_set.get("status") or {}).get("desiredNumberScheduled")
    if scheduled == 0 or not any(matches(selector, node.labels) for node in snapshot.nodes):
        yield "it is parked: no node matches it"
    data = snapshot.data(layout.PROXY_CONFIG)
    try:
        config = yamlio.load(data.get("config.conf", ""), "config.conf")
        path = config["clientConnection"]["kubeconfig"]
        kubeconfig = yamlio.load(data[path.removeprefix("/var/lib/kube-proxy/")], "kubeconfig")
        server = str(kubeconfig["clusters"][0]["cluster"]["server"])
        known = _is_api_server(snapshot, server)
    except (InputError, LookupError, TypeError, AttributeError, ValueError):
        yield "it is parked: its kubeconfig is missing or broken"
    else:
        if not known:
            yield "it is parked: its kubeconfig names none of this cluster's API servers"


def _is_api_server(snapshot: Snapshot, server: str) -> bool:
    def place(url: str) -> tuple[str | None, int]:
        parts = urlsplit(url if "//" in url else f"//{url}")
        return parts.hostname, parts.port or (443 if parts.scheme else 6443)

    machines = [node.machine for node in snapshot.nodes if node.machine]
    known = [snapshot.server, *(url for machine in machines for url in machine.servers.values())]
    known.append(snapshot.cluster_configuration.get("controlPlaneEndpoint") or snapshot.server)
    readable = [
        node for node in snapshot.control_planes if node.text(layout.path_of("kube-apiserver"))
    ]
    return place(server) in map(place, known) or any(is_own_server(n, server) for n in readable)
