"""The files that an edit names. kubeadm does not bring them to a node that joins."""

from kubehop.diff.merge import apply_edits
from kubehop.diff.named_files import named_files
from kubehop.diff.pods import spec_of
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.value import Document

_KUBELET_FILES = (
    ("authentication", "x509", "clientCAFile"),
    ("resolvConf",),
    ("tlsCertFile",),
    ("tlsPrivateKeyFile",),
)
# A pod does not start while a host path of one of these types is missing.
_MUST_EXIST = ("File", "Directory", "Socket", "CharDevice", "BlockDevice")


def files_named_by(target: str, edit: Difference, live: Document) -> list[str]:
    """Return the paths on the node that must exist because of that edit."""
    if target == KUBELET:
        return [str(edit.new)] if edit.path in _KUBELET_FILES and edit.new else []
    match edit.path:
        case ("spec", "containers", name, "flags", flag) if name == target:
            unedited = apply_edits(live, [Difference(edit.path, edit.label, edit.new, edit.old)])
            path = named_files(live, target).get(flag)
            return [path] if path and path not in named_files(unedited, target).values() else []
        case ("spec", "volumes", name, *_):
            volumes = spec_of(live).get("volumes") or ()
            hosts = (each.get("hostPath") or {} for each in volumes if each.get("name") == name)
            return [str(host.get("path")) for host in hosts if host.get("type") in _MUST_EXIST]
    return []
