"""Other static pods, such as kube-vip, that go on using a certificate until they restart."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from kubehop.checks.files import other_pods
from kubehop.model.cluster.machine import Machine, signer_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import STATIC_PODS
from kubehop.model.value import Document

_KUBERNETES = "/etc/kubernetes"


def readers_of_renewed(snapshot: Snapshot, node: Node) -> tuple[str, ...]:
    """Name a container of each such pod that mounts a file which a renewal rewrites."""
    if not node.machine:
        return ()
    return readers_of(node.machine, _renewed_files(node.machine, snapshot.certificates_dir))


def readers_of(machine: Machine, paths: Iterable[str]) -> tuple[str, ...]:
    """Name a container of each such pod that mounts one of these files."""
    renewed, readers = list(map(PurePosixPath, paths)), []
    for _, _, pod in other_pods(machine):
        try:
            name = _reader(pod["spec"], renewed)
        except (LookupError, TypeError, AttributeError):  # The kubelet runs no such pod.
            continue
        if re.fullmatch(r"[a-z0-9][a-z0-9-]*", name) and name not in STATIC_PODS:
            readers.append(name)
    return tuple(dict.fromkeys(readers))


def readers_note(readers: tuple[str, ...]) -> list[str]:
    return [f"{name} mounts a renewed certificate, so it restarts too." for name in readers]


def _renewed_files(machine: Machine, certificates_dir: str) -> list[str]:
    files = []
    for name in machine.certificates:
        if name in ("kubelet.conf", signer_of(name)) or signer_of(name) not in machine.signers:
            continue
        is_kubeconfig = name.endswith(".conf")
        files.append(f"{_KUBERNETES}/{name}" if is_kubeconfig else f"{certificates_dir}/{name}.crt")
    return files


def _reader(spec: Document, renewed: list[PurePosixPath]) -> str:
    if spec.get("restartPolicy", "Always") != "Always":  # It would not start again.
        return ""
    folders = {v["name"]: v["hostPath"]["path"] for v in spec["volumes"] if v.get("hostPath")}
    for container in spec["containers"]:
        for mount in container.get("volumeMounts") or ():
            path = PurePosixPath(folders.get(mount["name"], "/"), mount.get("subPath") or "")
            # An agent that mounts / or /etc to watch the host does not log in with these.
            if len(path.parts) > 2 and any(file.is_relative_to(path) for file in renewed):
                return str(container["name"])
    return ""
