"""The cluster's stored configuration, as a twin can boot from it."""

from kubehop.config.convert import SECTION_OF, SECTIONS, api_of, convert, extra_args, locate
from kubehop.lab.twin.portable import (
    against_flag,
    against_kubelet_setting,
    against_variable,
    against_volume,
)
from kubehop.model.layout import KUBELET
from kubehop.model.rehearsal import Gap
from kubehop.model.value import Document

_LABS_OWN = (
    *("kubernetesVersion", "controlPlaneEndpoint", "certificatesDir", "etcd.external"),
    *("networking.podSubnet", "networking.serviceSubnet", "etcd.local.dataDir"),
    *("dns.disabled", "proxy.disabled"),
)
_ALWAYS_SET = ("staticPodPath", "clusterDNS", "authentication", "memorySwap")
_RESOLVED = "/run/systemd/resolve/resolv.conf"  # kubeadm's choice beside systemd-resolved
_UNSET: tuple[object, ...] = (None, "", 0, "0s", [], {})


def cluster_config(stored: Document, manifests: dict[str, Document]) -> tuple[Document, list[Gap]]:
    """Return the twin's ClusterConfiguration, and what it leaves out.

    `manifests` are what kubeadm makes of `stored`.
    """
    config, gaps = convert(stored, "v1beta4"), []
    for path in _LABS_OWN:
        holder, key = locate(config, path)
        holder.pop(key, None)
    for part, manifest in manifests.items():
        flags = extra_args(config, SECTION_OF[part])
        why = {
            name: against_flag(part, f"--{name}", all_, manifest) for name, all_ in flags.items()
        }
        gaps += [Gap(f"{part} --{name}", reason) for name, reason in why.items() if reason]
        section, _ = locate(config, f"{SECTIONS[SECTION_OF[part]]}.extraArgs")
        if flags:
            section["extraArgs"] = [each for each in section["extraArgs"] if not why[each["name"]]]
        for each in list(section.get("extraEnvs") or ()):
            if reason := against_variable(each.get("name"), "valueFrom" in each):
                section["extraEnvs"].remove(each)
                gaps.append(Gap(f"{part} env {each.get('name')}", reason))
        for volume in list(section.get("extraVolumes") or ()):
            paths = ({"path": volume.get(key)} for key in ("hostPath", "mountPath"))
            kind = {"type": volume.get("pathType")}
            if reason := max(against_volume({"hostPath": path | kind}) for path in paths):
                section["extraVolumes"].remove(volume)
                gaps.append(Gap(f"{part} volume {volume.get('name')}", reason))
    if not (config.get("etcd") or {}).get("local"):
        config.pop("etcd", None)
    api = api_of(stored)
    return convert(config, "v1beta3" if api == "v1beta2" else api), gaps


def kubelet_config(stored: Document, labs: Document) -> tuple[Document, list[Gap]]:
    """Return the twin's kubelet config, and what it leaves out. `labs` is the lab's own."""
    labs = {"resolvConf": _RESOLVED} | labs
    why = {name: against_kubelet_setting(name) for name in stored}
    gaps = [
        Gap(f"{KUBELET} {name}", why[name])
        for name, value in stored.items()
        if why[name] and name not in _ALWAYS_SET and value not in (*_UNSET, labs.get(name))
    ]
    return {name: value for name, value in stored.items() if not why[name]}, gaps
