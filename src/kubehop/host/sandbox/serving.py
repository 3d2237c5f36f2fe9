"""A throwaway serving certificate for the controllers' dry starts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kubehop.model.layout import CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.dry_start import ContainerStart

_PATH = "/tmp/serving.pem"
_OWN_CHOICE = ("--tls", "--cert")


def with_serving_certificate(start: ContainerStart) -> ContainerStart:
    """Spare a controller from making two RSA keys, which is most of its start's time.

    One with any flag about its TLS is left as it is, so that the flag is judged.
    """
    is_chosen = any(word.startswith(_OWN_CHOICE) for word in start.command)
    if start.program not in (CONTROLLER_MANAGER, SCHEDULER) or is_chosen:
        return start
    command = (*start.command, f"--tls-cert-file={_PATH}", f"--tls-private-key-file={_PATH}")
    return replace(start, command=command, files={**start.files, _PATH: _self_signed()})


def _self_signed() -> str:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=dry start")
    builder = x509.CertificateBuilder().subject_name(name).issuer_name(name).serial_number(1)
    builder = builder.not_valid_before(now).not_valid_after(now + timedelta(days=1))
    builder = builder.public_key(key.public_key())
    certificate = builder.sign(key, SHA256()).public_bytes(Encoding.PEM)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return (certificate + private).decode()
