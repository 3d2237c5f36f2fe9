"""What the cluster and its nodes record of rotations."""

import posixpath
import re
from contextlib import suppress

from kubehop.diff.pods import flags
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.machine import Machine
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.records import Lineage, Requests, Rotation, read_record
from kubehop.model.value import Document

OPEN_ENTRY, REQUESTS_ENTRY = "rotation.json", "requests.json"
SIGNING_FLAG = re.compile(r"--cluster-signing-(.*-)?cert-file")
SIGNER_APART = "ca-signing.pem"
_ADVICE = f"A control-plane node has a copy in {layout.ROTATION_FILE}."


def rotation_of(snapshot: Snapshot) -> Rotation | None:
    """Return the open rotation. The nodes' copy counts where the API is down, or was restored."""
    if text := snapshot.data(layout.ROTATION).get(OPEN_ENTRY):
        return read_record(text, Rotation, layout.ROTATION, advice=_ADVICE)
    copies = [
        read_record(text, Rotation, f"{node.name}:{layout.ROTATION_FILE}")
        for node in snapshot.control_planes
        if (text := node.text(layout.ROTATION_FILE))
    ]
    # A machine that has left during a rotation, and has joined again, is alone with its copy.
    if 2 * len(copies) <= sum(bool(node.machine) for node in snapshot.control_planes):
        return None
    return max(copies, key=lambda each: len(each.begun))


def requests_done(snapshot: Snapshot) -> dict[str, str]:
    text = snapshot.data(layout.ROTATION).get(REQUESTS_ENTRY)
    return read_record(text, Requests, layout.ROTATION).done if text else {}


def command_of(rotation: Rotation) -> str:
    """Return the command that goes on with a rotation."""
    if rotation.subject == "endpoint":
        return f"kubehop config set controlPlaneEndpoint={rotation.facts.get('new')}"
    return f"kubehop rotate {rotation.subject}"


def authorities_of(machine: Machine) -> set[str]:
    """Return the digests of a machine's cluster CA, and of those that its cluster had before."""
    if not (own := machine.certificates.get("ca")):
        return set()
    with suppress(InputError, KeyError):
        lineage = read_record(machine.files[layout.LINEAGE].text, Lineage, layout.LINEAGE)
        # The file outlives a `kubeadm reset`, and the machine may be in another cluster by now.
        if own.digest in lineage.authorities:
            return set(lineage.authorities)
    return {own.digest}


def signing_flags(manifest: Document, apart: bool) -> dict[str, str]:
    """Return the flags to change, so that the controller-manager signs with one file or the other.

    It does not start if that file holds two CAs. So while ca.crt does, the signer stands `apart`.
    """
    present, wanted = ("ca.crt", SIGNER_APART) if apart else (SIGNER_APART, "ca.crt")
    return {
        flag: posixpath.join(posixpath.dirname(path), wanted)
        for flag, path in flags(manifest, layout.CONTROLLER_MANAGER).items()
        if SIGNING_FLAG.fullmatch(flag) and posixpath.basename(path) == present
    }
