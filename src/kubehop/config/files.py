"""The files that extra arguments name, and the mounts that let a static pod see them."""

import copy
import posixpath
from itertools import count
from pathlib import PurePosixPath

from kubehop.config.convert import SECTIONS, extra_args, locate
from kubehop.model.value import Document, Value

VOLUME_PREFIX = "kubehop-"

_SERVING = "client-ca-file requestheader-client-ca-file tls-cert-file tls-private-key-file"
_CLIENT = "authentication-kubeconfig authorization-kubeconfig kubeconfig"
_READ = {
    "apiServer": f"""{_SERVING} admission-control-config-file audit-policy-file
        audit-webhook-config-file authentication-config authentication-token-webhook-config-file
        authorization-config authorization-policy-file authorization-webhook-config-file
        cloud-config egress-selector-config-file encryption-provider-config etcd-cafile
        etcd-certfile etcd-keyfile kubelet-certificate-authority kubelet-client-certificate
        kubelet-client-key oidc-ca-file peer-ca-file proxy-client-cert-file proxy-client-key-file
        service-account-key-file service-account-signing-key-file token-auth-file
        tracing-config-file""",
    "controllerManager": f"""{_SERVING} {_CLIENT} cloud-config cluster-signing-cert-file
        cluster-signing-key-file leader-migration-config pv-recycler-pod-template-filepath-hostpath
        pv-recycler-pod-template-filepath-nfs root-ca-file service-account-private-key-file""",
    "scheduler": f"{_SERVING} {_CLIENT} config",
    "etcd": """cert-file client-crl-file key-file peer-cert-file peer-crl-file peer-key-file
        peer-trusted-ca-file trusted-ca-file""",
}
_WRITTEN = {"apiServer": ("audit-log-path",)}

_CA_FOLDERS = (
    "/etc/ca-certificates",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ssl/certs",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
)
# Mounting one of these would hand the pod other programs' secrets, or hide part of its image.
_SHARED_FOLDERS = ("/etc/kubernetes", "/etc/pki", "/etc/ssl", "/usr/local", "/var/lib", "/var/run")


class NeededPath(Value, frozen=True):
    section: str
    flag: str
    path: str
    """As the component sees it."""
    written: bool
    host_path: str
    """On the node. It differs from `path` under a volume that is mounted elsewhere."""
    mounted: bool


def needed_paths(cluster: Document) -> list[NeededPath]:
    """Return every absolute path that an extra argument names as a file to read or to write."""
    needed = []
    for section in SECTIONS:
        volumes = _volumes(cluster, section) + _default_volumes(cluster, section)
        for flag, path, written in _named_paths(cluster, section):
            volume = _volume_over(path, volumes)
            on_host = path
            if volume:
                inside = PurePosixPath(path).relative_to(volume["mountPath"])
                on_host = str(volume["hostPath"] / inside)
            mounted = _serves(volume, written)
            needed.append(NeededPath(section, flag, path, written, on_host, mounted))
    return needed


def with_mounts(cluster: Document) -> Document:
    """Return a copy that mounts each needed path, and has no unused volume of kubehop's.

    etcd is left as it is: kubeadm gives it no extra volumes.
    """
    result = copy.deepcopy(cluster)
    for section in ("apiServer", "controllerManager", "scheduler"):
        volumes = _wanted_volumes(result, section)
        if volumes:
            result[section]["extraVolumes"] = volumes
        elif _volumes(result, section):
            del result[section]["extraVolumes"]
    return result


def _wanted_volumes(cluster: Document, section: str) -> list[Document]:
    # Written paths go first, because a writable folder serves its readers too.
    needs = [need for need in needed_paths(cluster) if need.section == section]
    needs.sort(key=lambda need: not need.written)
    defaults, volumes = _default_volumes(cluster, section), _volumes(cluster, section)
    for need in needs:
        if not _serves(_volume_over(need.path, volumes + defaults), need.written):
            volumes.append(_volume_for(need, volumes + defaults))
    used = [_volume_over(need.path, volumes + defaults) for need in needs]
    return [v for v in volumes if v in used or not v["name"].startswith(VOLUME_PREFIX)]


def _volume_for(need: NeededPath, others: list[Document]) -> Document:
    """Return a volume for the file, or for its whole folder where that is safe.

    The folder is better: logs rotate there, and configs name their neighbours.
    """
    folder = PurePosixPath(need.path).parent
    whole = (
        len(folder.parts) > 2
        and str(folder) not in _SHARED_FOLDERS
        and (need.written or str(folder) != "/var/log")
        and all(PurePosixPath(other["mountPath"]) != folder for other in others)
    )
    taken = {other["name"] for other in others}
    names = (f"{VOLUME_PREFIX}{need.flag}{f'-{n}' if n > 1 else ''}" for n in count(1))
    file_type = "FileOrCreate" if need.written else "File"
    return {
        "name": next(name for name in names if name not in taken),
        "hostPath": posixpath.dirname(need.host_path) if whole else need.host_path,
        "mountPath": str(folder) if whole else need.path,
        "pathType": "DirectoryOrCreate" if whole else file_type,
    } | ({} if need.written else {"readOnly": True})


def _named_paths(cluster: Document, section: str) -> list[tuple[str, str, bool]]:
    written = _WRITTEN.get(section, ())
    return [
        (flag, posixpath.normpath(value), flag in written)
        for flag, values in extra_args(cluster, section).items()
        if flag in written or flag in _READ[section].split()
        for value in values
        if value.startswith("/") and not value.startswith("/dev/")
    ]


def _volumes(cluster: Document, section: str) -> list[Document]:
    holder, key = locate(cluster, f"{section}.extraVolumes")
    return list(holder.get(key) or ())


def _default_volumes(cluster: Document, section: str) -> list[Document]:
    certificates = cluster.get("certificatesDir") or "/etc/kubernetes/pki"
    etcd, _ = locate(cluster, "etcd.external.caFile")
    etcd_files = filter(None, map(etcd.get, ("caFile", "certFile", "keyFile")))
    paths = {
        "apiServer": (certificates, *_CA_FOLDERS, *map(posixpath.dirname, etcd_files)),
        "controllerManager": (
            certificates,
            *_CA_FOLDERS,
            "/etc/kubernetes/controller-manager.conf",
        ),
        "scheduler": ("/etc/kubernetes/scheduler.conf",),
        "etcd": (f"{certificates}/etcd",),
    }[section]
    return [{"name": "", "hostPath": path, "mountPath": path, "readOnly": True} for path in paths]


def _volume_over(path: str, volumes: list[Document]) -> Document | None:
    """Return the deepest mount that holds the path, which is the one that the pod sees."""
    over = [v for v in volumes if PurePosixPath(path).is_relative_to(v["mountPath"])]
    return max(over, key=lambda v: len(PurePosixPath(v["mountPath"]).parts), default=None)


def _serves(volume: Document | None, written: bool) -> bool:
    return volume is not None and not (written and volume.get("readOnly"))
