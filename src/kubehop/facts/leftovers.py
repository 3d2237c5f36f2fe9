"""Find staged files and kubeadm's backups that a node no longer needs."""

import re
from collections.abc import Iterable

from kubehop.facts.versions import running
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.version import Version

_STAGED = re.compile(
    rf"{layout.HOME}/(?:bin/v|packages/kube(?:adm|let|ctl)_)([0-9]+\.[0-9]+\.[0-9]+)"
    r"(?:-[\w.+~-]+\.(?:deb|rpm))?"
)
_KUBEADMS = re.compile(r"/etc/kubernetes/tmp/kubeadm-(?:backup|kubelet-config|upgraded)[\w.-]*")


def oldest_running(snapshot: Snapshot) -> Version:
    """Return the oldest version in use. A held worker or a rollback may need any from it on."""
    versions = [
        version
        for each in map(running, snapshot.nodes)
        for version in (each.kubelet, each.apiserver, each.controller_manager, each.scheduler)
    ]
    return min(filter(None, [*versions, snapshot.stored_version]))


def outgrown(paths: Iterable[str], oldest: Version, kubeadms: bool) -> list[str]:
    """Choose the paths that can be deleted. They come from the node, so only known names can."""

    def can_go(path: str) -> bool:
        if match := _STAGED.fullmatch(path):
            version = Version.reported(match[1])
            return version is not None and version < oldest
        return kubeadms and bool(_KUBEADMS.fullmatch(path))

    return list(filter(can_go, paths))
