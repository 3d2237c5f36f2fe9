"""Real X.509 certificates. One key signs them all, since nothing here checks a chain."""

import ipaddress
from datetime import timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from kubehop.host.inspect import read_certificate

KEY = Ed25519PrivateKey.generate()
A_YEAR = timedelta(days=365)


def issue(subject, names, issued, lifetime=A_YEAR):
    """Return a new certificate as PEM text."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, subject)])
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(
        name, name, KEY.public_key(), serial, issued, issued + lifetime
    )
    if names:
        alternatives = x509.SubjectAlternativeName(map(general_name, names))
        builder = builder.add_extension(alternatives, critical=False)
    return builder.sign(KEY, None).public_bytes(Encoding.PEM).decode()


def general_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


@cache
def read(pem):
    return read_certificate(x509.load_pem_x509_certificate(pem.encode()))


def as_der(pem):
    return x509.load_pem_x509_certificate(pem.encode()).public_bytes(Encoding.DER)
