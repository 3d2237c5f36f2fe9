"""Certificates and keys in PEM text, and new ones in the likeness of old ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from cryptography.x509.oid import NameOID

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

CA_LIFE, LEAF_LIFE = timedelta(days=3650), timedelta(days=365)
"""kubeadm's defaults."""
BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----.*?-----END \1-----\r?\n?", re.DOTALL)
_BACKDATED = timedelta(hours=1)  # For a node whose clock is behind.
_IDENTIFIERS = (x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier)


class Authority(NamedTuple):
    certificate: x509.Certificate
    key: PrivateKey


def certificates_in(text: str) -> list[x509.Certificate]:
    found = []
    for block in BLOCK.finditer(text):
        with suppress(ValueError):
            found.append(x509.load_pem_x509_certificate(block[0].encode()))
    return found


def keys_in(text: str) -> list[PrivateKey]:
    """List the private keys of the kinds that Kubernetes signs with."""
    found = []
    for block in (block[0] for block in BLOCK.finditer(text) if "PRIVATE" in block[1]):
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            # Checking an RSA key takes as long as making one.
            key = serialization.load_pem_private_key(
                block.encode(), None, unsafe_skip_rsa_key_validation=True
            )
            found += [key] if isinstance(key, PrivateKey) else []
    return found


def as_pem(certificates: Iterable[x509.Certificate]) -> str:
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in certificates)


def private_pem(key: PrivateKey) -> str:
    plain = serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, plain).decode()


def public_pem(key: PrivateKey) -> str:
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def public_pem_of(certificate: x509.Certificate) -> str:
    key = certificate.public_key()
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def public_key_in(block: str) -> str:
    """Return a block's public key as `public_pem` spells it. Empty if it is something else."""
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_pem_public_key(block.encode())
        return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    return "".join([*map(public_pem, keys_in(block)), *map(public_pem_of, certificates_in(block))])


def digest_of(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def key_like(key: PrivateKey) -> PrivateKey:
    if isinstance(key, rsa.RSAPrivateKey):
        return rsa.generate_private_key(65537, max(key.key_size, 2048))
    return ec.generate_private_key(key.curve)


def is_signed_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def successor(old: Authority, now: datetime, same_key: bool) -> Authority:
    """Make the CA that follows. A new key gets a new name, since some clients look CAs up by it."""
    key, name = old.key, old.certificate.subject
    if not same_key:
        kept = [each for each in name if each.oid != NameOID.SERIAL_NUMBER]
        serial = x509.NameAttribute(NameOID.SERIAL_NUMBER, f"{now:%Y%m%d%H%M%S}")
        key, name = key_like(key), x509.Name([*kept, serial])
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    if same_key:  # Leaves name their CA by this.
        identifier = _identifier_of(old.certificate) or identifier
    builder = _like(old.certificate, name, name, key, now, max(CA_LIFE, _life(old.certificate)))
    certificate = builder.add_extension(identifier, critical=False).sign(key, hashes.SHA256())
    return Authority(certificate, key)


def reissued(
    model: x509.Certificate,
    key: PrivateKey,
    signer: Authority,
    now: datetime,
    names: x509.SubjectAlternativeName | None = None,
) -> x509.Certificate:
    """Sign a certificate with the model's subject and uses.

    It lasts for a year, or for as long as the model if that is longer. `names` replaces its own.
    """
    life = max(LEAF_LIFE, model.not_valid_after_utc - now)
    builder = _like(model, model.subject, signer.certificate.subject, key, now, life, names)
    if own := _identifier_of(model):
        same = model.public_key() == key.public_key()
        own = own if same else x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        builder = builder.add_extension(own, critical=False)
    if theirs := _identifier_of(signer.certificate):
        issuer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(theirs)
        builder = builder.add_extension(issuer, critical=False)
    return builder.sign(signer.key, hashes.SHA256())


def _like(
    model: x509.Certificate,
    subject: x509.Name,
    issuer: x509.Name,
    key: PrivateKey,
    now: datetime,
    life: timedelta,
    names: x509.SubjectAlternativeName | None = None,
) -> x509.CertificateBuilder:
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), serial, now - _BACKDATED, now + life
    )
    for each in model.extensions:
        if names and isinstance(each.value, x509.SubjectAlternativeName):
            builder = builder.add_extension(names, each.critical)
        elif not isinstance(each.value, _IDENTIFIERS):
            builder = builder.add_extension(each.value, each.critical)
    return builder


def _life(certificate: x509.Certificate) -> timedelta:
    return certificate.not_valid_after_utc - certificate.not_valid_before_utc


def _identifier_of(certificate: x509.Certificate) -> x509.SubjectKeyIdentifier | None:
    with suppress(x509.ExtensionNotFound):
        return certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    return None
