"""The files on a node that a component's flags name."""

from kubehop.diff.pods import flags, host_path
from kubehop.model.value import Document

ENCRYPTION_FLAG = "--encryption-provider-config"

_NOT_READ = ("--audit-log-path", "--log-file", "--log-dir", "--data-dir", "--wal-dir", "--cert-dir")
_WATCHED = (
    *("--client-ca-file", "--requestheader-client-ca-file", "--oidc-ca-file"),
    *("--authentication-config", "--authorization-config"),
    *("--cluster-signing-cert-file", "--cluster-signing-key-file"),
)
_OF_ONE_NODE = (
    *("--tls-cert-file", "--tls-private-key-file", "--etcd-certfile", "--etcd-keyfile"),
    *("--kubelet-client-certificate", "--kubelet-client-key"),
    *("--proxy-client-cert-file", "--proxy-client-key-file"),
    *("--kubeconfig", "--authentication-kubeconfig", "--authorization-kubeconfig"),
    *("--cert-file", "--key-file", "--peer-cert-file", "--peer-key-file"),
)


def named_files(manifest: Document, part: str) -> dict[str, str]:
    """Return, by flag, the path on the node of each input file in a mounted host folder."""
    paths = {
        flag: host_path(manifest, part, value)
        for flag, value in flags(manifest, part).items()
        if value.startswith("/") and flag not in _NOT_READ
    }
    return {flag: path for flag, path in paths.items() if path}


def is_reloaded(manifest: Document, part: str, flag: str) -> bool:
    """Whether the component reads that file again by itself when it changes."""
    if flag == ENCRYPTION_FLAG:
        return flags(manifest, part).get(f"{flag}-automatic-reload", "").lower() == "true"
    return flag in _WATCHED


def shared_files(manifest: Document, part: str) -> dict[str, str]:
    """Return the named files that should be equal on all control-plane nodes."""
    named = named_files(manifest, part)
    return {flag: path for flag, path in named.items() if flag not in _OF_ONE_NODE}
