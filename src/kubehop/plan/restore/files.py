"""Which saved files go back on a control-plane node, and which needed ones are nowhere."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from kubehop.model import layout
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.restore import Member, Need, Restore, SavedFile, Writes
from kubehop.plan.restore.needed_files import is_under

ABSENT, FOLDER, SOCKET = "absent", "folder", "socket"
Present = Mapping[str, str]
"""By path, what a node has there: a file's SHA-256, one of the words above, or `device`."""

_FOLDERS = (
    *("/etc/kubernetes", layout.PATCHES, layout.MARKER),
    *(layout.ROTATION_FILE, layout.ROTATION_KEYS),
)
_KUBELET = PurePosixPath("/var/lib/kubelet")
# The kubelet rotates its own certificate, so the saved one may be long dead.
_KUBELET_PKI = _KUBELET / "pki"
_PKI_SUFFIXES = (".crt", ".csr", ".key", ".pem", ".pub")
_KUBECONFIGS = ("admin", "super-admin", "controller-manager", "scheduler", "kubelet")


def files_of(restore: Restore, member: Member, needs: Sequence[Need], present: Present) -> Writes:
    """Choose the saved files to put back, and those to remove, which a later release or run added.

    Outside kubeadm's folders, a file is written only if something that was saved needs it.
    """
    pki = PurePosixPath(restore.index.certificates_dir)

    def goes_back(name: str) -> bool:
        path, users = PurePosixPath(name), [need for need in needs if need.covers(name)]
        roles, gone = {need.role for need in users}, present.get(name) == ABSENT
        if path.is_relative_to(_KUBELET_PKI):
            return gone and "input" in roles
        keeps_certificates = restore.rotated or member.node in restore.expired
        if keeps_certificates and _is_dated(path, users) and not gone:
            return False
        return (
            is_under(name, _FOLDERS)
            or (path.parent == _KUBELET and path.suffix in (".yaml", ".env"))
            or (path.parent in (pki, pki / "etcd") and path.suffix in _PKI_SUFFIXES)
            or bool(roles & {"input", "folder"})
            or ("state" in roles and gone)
        )

    machine = restore.found[member.node].node.machine
    own = (layout.INSTANCE_CONFIG, layout.MARKER, layout.ROTATION_FILE, f"{layout.PATCHES}/")
    added = [path for path in (machine.files if machine else ()) if path.startswith(own)]
    saved = {path: file for path, file in member.files.items() if goes_back(path)}
    return {**dict.fromkeys(added), **saved}


def missing_files(
    node: str, needs: Sequence[Need], writes: Writes, present: Present
) -> Iterator[Finding]:
    """Name what the restored node would lack."""
    for path, file in writes.items():
        if file and present.get(path) == FOLDER:
            message = "The backup has a file at this path, but the node has a folder."
            yield checks.NEEDED_FILE.blocker(
                f"{node}:{path}", message, "Move the folder away.", waivable=False
            )
    unmet = (need for need in needs if need.must_be and not _is_met(need, needs, writes, present))
    for need in {need.path: need for need in unmet}.values():
        message = f"This path is neither in the backup nor on the node, and {need.by} names it."
        fix = "Put it back on the node."
        if need.must_be == "socket":
            message = (
                f"No socket is at this path, and {need.by} names it. The API server would be "
                "unable to read Secrets."
            )
            fix = "Start the KMS plugin on the node."
        yield checks.NEEDED_FILE.blocker(f"{node}:{need.path}", message, fix)


def differs(file: SavedFile | None, present: str | None) -> bool:
    return present != (hashlib.sha256(file.data).hexdigest() if file else ABSENT)


def _is_met(need: Need, needs: Sequence[Need], writes: Writes, present: Present) -> bool:
    on_node = present.get(need.path, ABSENT)
    if need.must_be == "file":
        return bool(writes.get(need.path)) or on_node not in (ABSENT, FOLDER, SOCKET)
    if need.must_be == "there":
        return on_node != ABSENT or any(is_under(path, [need.path]) for path in writes)
    # A plugin that is a static pod makes its socket when its manifest is back.
    returning = {path for path, file in writes.items() if differs(file, present.get(path))}
    servers = [each.path for each in needs if each.served_from in returning]
    return on_node == SOCKET or is_under(need.path, servers)


def _is_dated(path: PurePosixPath, users: Sequence[Need]) -> bool:
    """Whether it may be a certificate or its key. The key that signed the tokens is neither."""
    is_spare = path.is_relative_to(layout.ROTATION_KEYS)
    if is_spare or path.name == "sa.key" or any("--service-account" in n.by for n in users):
        return False
    is_kubeconfig = path.suffix == ".conf" and path.stem in _KUBECONFIGS
    return is_kubeconfig or path.suffix in (".crt", ".key", ".pem")
