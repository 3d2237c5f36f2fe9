"""Who holds a token of one key: Secrets, pods' files, and clients that never read theirs again."""

import base64
import hashlib
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kubehop.facts.endpoints import api_access, manifests_of
from kubehop.goals.rotate.pki import PrivateKey
from kubehop.host.scripts import script
from kubehop.host.transport import Host
from kubehop.kube.client import Api
from kubehop.model.cluster.snapshot import Node
from kubehop.model.value import Document
from kubehop.plan.nodes.kubelet_unit import kubelet_root

_LAST_USED = "kubernetes.io/legacy-token-last-used"
_SCRIPT = "goals.rotate.tokens/tokens"


class _Header(msgspec.Struct):
    kid: str = ""
    """Tokens from before Kubernetes 1.16 have none."""


class TokenSecret(NamedTuple):
    namespace: str
    name: str
    key_id: str | None
    """None while it has no token."""
    last_used: date | None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/secrets/{self.name}"


def key_id(key: PrivateKey) -> str:
    """Return the ID by which a token's header names this key."""
    public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.urlsafe_b64encode(hashlib.sha256(public).digest()).decode().rstrip("=")


async def token_secrets(api: Api) -> list[TokenSecret]:
    kind = "type=kubernetes.io/service-account-token"
    return list(map(_token_secret, await api.list("/api/v1/secrets", Document, fieldSelector=kind)))


async def pods_with_token(host: Host, node: Node, wanted: str) -> list[str]:
    """List the UIDs of the node's pods that have a projected token of that key."""
    pods = f"{kubelet_root(node) or '/var/lib/kubelet'}/pods"
    lines = (await host.run(script(_SCRIPT), "mounted", pods)).text.splitlines()
    pairs = (line.partition(" ") for line in lines)
    return [uid for uid, _, header in pairs if _signer(header) == wanted]


async def stale_requests(host: Host, node: Node) -> str:
    """Return the count of the node's API server, which is only good for comparing."""
    return (await host.run(script(_SCRIPT), "stale", *api_access(manifests_of(node)))).text


def _token_secret(secret: Document) -> TokenSecret:
    metadata, last_used = secret["metadata"], None
    with suppress(ValueError):
        last_used = date.fromisoformat((metadata.get("labels") or {}).get(_LAST_USED, ""))
    token = base64.b64decode((secret.get("data") or {}).get("token", "")).decode(errors="replace")
    signer = _signer(token.partition(".")[0]) if token else None
    return TokenSecret(metadata["namespace"], metadata["name"], signer, last_used)


def _signer(header: str) -> str:
    with suppress(ValueError):
        return msgspec.json.decode(base64.urlsafe_b64decode(f"{header}=="), type=_Header).kid
    return ""
