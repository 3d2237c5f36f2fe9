"""The certificate that a kubelet serves: who renews it, and the step that does."""

import re

from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.facts.versions import running
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.steps import Roll, Swap, Write

_SELF_SIGNED = re.compile(r".+@[0-9]+")
"""The subject that a kubelet gives the certificate that it makes for itself."""


def serving_renewal(node: Node) -> str:
    """Say who renews it, in the words of `CertificateStatus.renewal`."""
    config = with_drop_ins(node)
    asks = node.kubelet_flag("--rotate-server-certificates") or config.get("serverTLSBootstrap")
    if str(asks).lower() == "true":
        return "the kubelet"
    given = node.kubelet_flag("--tls-cert-file") or config.get("tlsCertFile")
    own = node.machine.kubelet_serving if node.machine else None
    return "kubehop" if own and not given and _SELF_SIGNED.fullmatch(own.subject) else "external CA"


def renew_serving(node: Node) -> Roll | None:
    """Plan to renew a self-signed serving certificate, by deleting it and restarting the kubelet.

    A kubelet never renews one, but makes a new one when it starts with none.
    """
    if serving_renewal(node) != "kubehop":
        return None
    folder = node.kubelet_flag("--cert-dir") or layout.KUBELET_PKI
    gone = tuple(Write(f"{folder}/kubelet.{kind}", None, "absent", None) for kind in ("crt", "key"))
    version = running(node).kubelet
    return Roll(node.name, None, False, Swap(node.name, version, gone, kubelet=version), False)
