"""A kubelet's client certificate, signed on a control-plane node. It needs no API and no token."""

import base64
from datetime import UTC, datetime
from typing import NamedTuple

from kubehop import yamlio
from kubehop.errors import InputError, RefusedError
from kubehop.host.job import Inputs
from kubehop.host.scripts import script
from kubehop.host.transport import Host
from kubehop.kubeadm.render import complaint
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import SavedFile

_CURRENT = "kubelet-client-current.pem"
_ISSUE = """
config=$(mktemp) && cat >"$config" || exit 1
trap 'rm -f "$config"' EXIT
env -i "$1" kubeconfig user --config "$config" --org system:nodes --client-name "system:node:$2"
"""


class Signer(NamedTuple):
    """A control-plane node that has the CA's key."""

    host: Host
    kubeadm: str
    config: str

    async def issue(self, node: str) -> bytes:
        """Return a new certificate and its key, as the kubelet stores them."""
        asking = (script() + _ISSUE, self.kubeadm, node)
        result = await self.host.run(*asking, stdin=self.config.encode(), check=False)
        try:
            # kubeadm 1.23 prints its warnings among the output.
            text = result.text[result.text.index("apiVersion:") :]
            [entry] = yamlio.load(text, "kubeadm's output")["users"]
            halves = (entry["user"][f"client-{half}-data"] for half in ("certificate", "key"))
            return b"".join(map(base64.b64decode, halves))
        except (InputError, LookupError, TypeError, ValueError):
            raise RefusedError(
                f"{self.host.name}: kubeadm made no certificate for {node}: "
                f"{complaint(result.stderr)}"
            ) from None


def login_files(
    node: Node, kubeconfig: SavedFile, pem: bytes
) -> tuple[dict[str, SavedFile], Inputs]:
    """Return the files and the further inputs of put.sh that give a kubelet this certificate.

    `kubeconfig` is its kubelet.conf. An old one embeds a certificate, which is never rotated.
    """
    config = yamlio.load(kubeconfig.data.decode(errors="replace"), f"{node.name}:kubelet.conf")
    users = [entry.setdefault("user", {}) for entry in config.get("users") or ()]
    named = (str(user.get("client-certificate", "")) for user in users)
    folder = node.kubelet_flag("--cert-dir") or layout.KUBELET_PKI
    current = next(
        (path for path in named if path.endswith(f"/{_CURRENT}")), f"{folder}/{_CURRENT}"
    )
    rotating = {"client-certificate": current, "client-key": current}
    if any(user != rotating for user in users):
        config["users"] = [entry | {"user": dict(rotating)} for entry in config["users"]]
        kubeconfig = kubeconfig._replace(data=yamlio.dump(config).encode())
    path = f"{current.removesuffix('current.pem')}{datetime.now(UTC):%Y-%m-%d-%H-%M-%S}.pem"
    files = {path: SavedFile(0o600, pem), layout.KUBELET_CONF: kubeconfig}
    return files, {"client-certificate": path}
