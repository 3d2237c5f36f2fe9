"""Issue and verify certificates with none of the product's code. ECDSA keys are quick to make."""

import base64
import hashlib
import re
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from kubehop import yamlio
from tests.memory.pki import general_name

BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----.*?-----END \1-----\n", re.DOTALL)


class Login(NamedTuple):
    """One end of a TLS connection."""

    trusted: str
    own: str
    """Its certificate, any others that it sends, and its key."""


def new_key():
    key, plain = ec.generate_private_key(ec.SECP256R1()), serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, plain).decode()


def issue(subject, names, until, signer=None):
    """Return a certificate and its key. With no signer, which is such a pair, it is a CA."""
    key, name = new_key(), x509.Name.from_rfc4514_string(f"CN={subject}")
    issuer = certificates(signer[0])[0].subject if signer else name
    since, serial = until.replace(day=1, year=until.year - 10), x509.random_serial_number()
    builder = x509.CertificateBuilder(issuer, name, _key(key).public_key(), serial, since, until)
    builder = builder.add_extension(x509.BasicConstraints(not signer, None), critical=True)
    if names:
        alternatives = x509.SubjectAlternativeName(map(general_name, names))
        builder = builder.add_extension(alternatives, critical=False)
    certificate = builder.sign(_key(signer[1] if signer else key), SHA256())
    return certificate.public_bytes(Encoding.PEM).decode(), key


def blocks(text, kind=""):
    return [block[0] for block in BLOCK.finditer(text) if kind in block[1]]


@cache
def certificates(text):
    return [x509.load_pem_x509_certificate(each.encode()) for each in blocks(text, "CERTIFICATE")]


@cache
def _key(text):
    return serialization.load_pem_private_key(blocks(text, "PRIVATE")[0].encode(), None)


def public_pem(private):
    key = _key(private).public_key()
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def key_id(public):
    digest = hashlib.sha256(base64.b64decode("".join(public.splitlines()[1:-1]))).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def accepts(trusted, own, now):
    """Whether `own` has its certificate's key, and a valid chain to one of the trusted CAs."""
    return any(now < until for until in _chains(trusted, own))


@cache
def _chains(trusted, own):
    """List when each chain ends."""
    leaf, *sent = certificates(own)
    if leaf.public_key() != _key(own).public_key():
        return []
    paths = [[leaf], *([leaf, each] for each in sent if _has_signed(each, leaf))]
    return [
        min(each.not_valid_after_utc for each in (*path, root))
        for path in paths
        for root in certificates(trusted)
        if _has_signed(root, path[-1])
    ]


def _has_signed(issuer, certificate):
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, InvalidSignature):
        return False
    return True


def kubeconfig(server, authority, user=None):
    cluster = {"certificate-authority-data": encoded(authority), "server": server}
    users = [{"name": "own", "user": user}] if user else None
    config = {"clusters": [{"cluster": cluster, "name": "kubernetes"}], "users": users}
    return yamlio.dump({"apiVersion": "v1", "kind": "Config", **config})


def login_in(text, files=None):
    """Read a kubeconfig. `files` has those that it names."""
    trusted, user = _entries(text)
    if path := user.get("client-certificate"):
        return Login(trusted, files[path])
    halves = (user.get(f"client-{half}-data", "") for half in ("certificate", "key"))
    return Login(trusted, "".join(map(decoded, halves)))


@cache
def _entries(text):
    config = yamlio.load(text, "a kubeconfig")
    user = config["users"][0]["user"] if config["users"] else {}
    return decoded(config["clusters"][0]["cluster"]["certificate-authority-data"]), user


def unfolded(text):
    """Return the text with the PEM blocks that a kubeconfig holds in base64 spelled out."""
    return re.sub(r"LS0tLS1CRUdJTi[\w+/]+=*", lambda found: decoded(found[0]), text)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def decoded(data):
    return base64.b64decode(data).decode()
