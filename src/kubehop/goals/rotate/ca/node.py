"""Find the files on a node that a CA has to do with, and what else must change with them."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.diff.manifest_flags import with_flags
from kubehop.diff.named_files import named_files
from kubehop.facts.endpoints import manifests_of
from kubehop.facts.kubeconfigs import entries_in
from kubehop.facts.rotation import SIGNER_APART, SIGNING_FLAG, signing_flags
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.files import Trust, wanted_texts
from kubehop.goals.rotate.kubeconfigs import is_kubeconfig
from kubehop.host.collect import config_files, usual_files
from kubehop.host.transport import Host
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import CONTROLLER_MANAGER
from kubehop.model.planning.restore import Files

_SUFFIXES = (".crt", ".key", ".pem")
_MANIFEST = layout.path_of(CONTROLLER_MANAGER)


async def read_credentials(host: Host, node: Node, folder: str) -> Files:
    """Fetch the files in the certificates' folder, the kubeconfigs, and all that those name."""
    files, _ = await usual_files(host, folder)
    kubeconfigs = {*filter(is_kubeconfig, files), *_of_flags(node, "kubeconfig$")}
    if elsewhere := kubeconfigs - files.keys():
        files |= await config_files(host, elsewhere)
    paths = kubeconfigs | {path for path in files if _lies_in(path, folder)}
    for path in kubeconfigs & files.keys():
        paths.update(_named_in(files[path].data.decode(errors="replace")))
    paths.update(_of_kubelet(node), _of_flags(node, "cert|key|ca-?file"), [_MANIFEST])
    paths = {path for path in paths if path.startswith("/")}
    files |= await config_files(host, paths - files.keys())
    return {path: file for path, file in files.items() if path in paths}


def wanted_files(
    node: Node, present: Files, trusts: Mapping[str, Trust], folder: str, now: datetime
) -> dict[str, str | None]:
    """`trusts` has the rotated CAs by their names in `Machine.certificates`."""
    texts = {path: file.data.decode() for path, file in present.items() if _is_text(file.data)}
    wanted: dict[str, str | None] = {**wanted_texts(texts, list(trusts.values()), now)}
    if "ca" in trusts and node.document(CONTROLLER_MANAGER):
        wanted |= _for_signing(node, texts, trusts["ca"], folder)
    return wanted


def _for_signing(
    node: Node, texts: Mapping[str, str], trust: Trust, folder: str
) -> dict[str, str | None]:
    """Return the files that keep the controller-manager's signing certificate alone in its file."""
    manifest, alone = node.document(CONTROLLER_MANAGER) or {}, pki.as_pem(trust.trusted[:1])
    apart = f"{folder}/{SIGNER_APART}"
    wanted: dict[str, str | None] = {apart: alone if trust.trusts_other else None}
    moved = signing_flags(manifest, apart=trust.trusts_other)
    for flag, path in named_files(manifest, CONTROLLER_MANAGER).items():
        if SIGNING_FLAG.fullmatch(flag) and path not in (f"{folder}/ca.crt", apart):
            moved.pop(flag, None)  # Its owner has set it apart already.
            if set(pki.certificates_in(texts.get(path, ""))) & set(trust.ours):
                wanted[path] = alone
    if moved:
        wanted[_MANIFEST] = with_flags(texts[_MANIFEST], CONTROLLER_MANAGER, moved)
    return wanted


def _lies_in(path: str, folder: str) -> bool:
    return posixpath.dirname(path) in (folder, f"{folder}/etcd") and path.endswith(_SUFFIXES)


def _named_in(kubeconfig: str) -> Sequence[str]:
    entries = [*entries_in(kubeconfig, "cluster"), *entries_in(kubeconfig, "user")]
    keys = ("certificate-authority", "client-certificate", "client-key")
    return [str(entry[key]) for entry in entries for key in keys if key in entry]


def _of_flags(node: Node, pattern: str) -> Iterator[str]:
    for part, manifest in manifests_of(node).items():
        named = named_files(manifest, part).items()
        yield from (path for flag, path in named if re.search(pattern, flag))


def _of_kubelet(node: Node) -> Iterator[str]:
    config, folder = with_drop_ins(node), node.kubelet_flag("--cert-dir") or layout.KUBELET_PKI
    yield from (f"{folder}/kubelet{end}" for end in (".crt", ".key", "-server-current.pem"))
    yield f"{folder}/kubelet-client-current.pem"  # It is used also where kubelet.conf embeds one.
    yield from map(node.kubelet_flag, ("--tls-cert-file", "--tls-private-key-file"))
    yield node.kubelet_flag("--client-ca-file")
    yield from (str(config.get(key)) for key in ("tlsCertFile", "tlsPrivateKeyFile"))
    yield str(((config.get("authentication") or {}).get("x509") or {}).get("clientCAFile"))


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
