"""Files that flags name. The cluster's own are never read, so the twin gets harmless ones."""

import base64
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from kubehop import yamlio

_SERVER = "apiserver.config.k8s.io"


def _config(api: str, kind: str, **fields: object) -> str:
    return yamlio.dump({"apiVersion": api, "kind": kind, **fields})


def _encryption() -> str:
    key = {"name": "twin", "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
    secret = {
        "resources": ["secrets"],
        "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}],
    }
    return _config(f"{_SERVER}/v1", "EncryptionConfiguration", resources=[secret])


def _authority() -> str:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=twin")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + timedelta(days=365)
    )
    return builder.sign(key, SHA256()).public_bytes(Encoding.PEM).decode()


def _webhook() -> str:
    return _config(
        "v1",
        "Config",
        clusters=[{"name": "twin", "cluster": {"server": "https://webhook.invalid"}}],
        contexts=[{"name": "twin", "context": {"cluster": "twin"}}],
        **{"current-context": "twin"},
    )


STAND_INS: dict[str, Callable[[], str]] = {
    "--admission-control-config-file": lambda: _config(f"{_SERVER}/v1", "AdmissionConfiguration"),
    "--audit-policy-file": lambda: _config("audit.k8s.io/v1", "Policy", rules=[{"level": "None"}]),
    "--authentication-config": lambda: _config(f"{_SERVER}/v1beta1", "AuthenticationConfiguration"),
    "--authentication-token-webhook-config-file": _webhook,
    "--encryption-provider-config": _encryption,
    "--oidc-ca-file": _authority,
    "--token-auth-file": str,
}
