"""A node's files as real kubeadm makes them, and TLS handshakes between two nodes' files."""

import base64
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from tempfile import NamedTemporaryFile

from kubehop import yamlio
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.files import Trust, wanted_texts

PKI = "/etc/kubernetes/pki"
SERVED = f"{PKI}/apiserver.crt"
NAMES = ("ca", "front-proxy-ca", "etcd/ca")


def authorities(files, same_key=False):
    """By name and side."""
    found = {}
    for name in NAMES:
        [certificate] = pki.certificates_in(files[f"{PKI}/{name}.crt"])
        old = pki.Authority(certificate, pki.keys_in(files[f"{PKI}/{name}.key"])[0])
        found[name] = {"old": old, "new": pki.successor(old, datetime.now(UTC), same_key)}
    return found


def posed(files, sides, signer, both, now=None):
    other = "old" if signer == "new" else "new"
    bridged = SERVED if (signer, both) == ("new", True) else ""
    trusts = [Trust(each[signer], each[other], both, bridged) for each in sides.values()]
    return wanted_texts(files, trusts, now or datetime.now(UTC))


def login_in(kubeconfig):
    """Its CAs, and its certificate with the key."""
    config = yamlio.load(kubeconfig, "kubeconfig")
    user = config["users"][0]["user"]
    authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
    halves = (user[f"client-{half}-data"] for half in ("certificate", "key"))
    return base64.b64decode(authority).decode(), b"".join(map(base64.b64decode, halves)).decode()


def pair(files, name):
    return files[f"{PKI}/{name}.crt"] + files[f"{PKI}/{name}.key"]


def connections(client, server):
    """By what each connects, whether a handshake succeeds in which both sides check the other."""

    def between(authority, own, theirs):
        path = f"{PKI}/{authority}.crt"
        return shakes_hands((client[path], pair(client, own)), (server[path], pair(server, theirs)))

    api = (server[f"{PKI}/ca.crt"], pair(server, "apiserver"))
    return {
        **{
            name: shakes_hands(login_in(client[f"/etc/kubernetes/{name}.conf"]), api)
            for name in ("admin", "controller-manager", "scheduler", "kubelet")
        },
        "etcd peer": between("etcd/ca", "etcd/peer", "etcd/peer"),
        "etcd client": between("etcd/ca", "apiserver-etcd-client", "etcd/server"),
    }


def shakes_hands(client, server):
    """Each is the CAs that it trusts, and its certificate with the key."""
    pipes = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = [
        _context(ssl.PROTOCOL_TLS_CLIENT, *client).wrap_bio(*pipes),
        _context(ssl.PROTOCOL_TLS_SERVER, *server).wrap_bio(*pipes[::-1], server_side=True),
    ]
    try:
        for end in ends * 3:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLError:
        return False
    return all(end.getpeercert() for end in ends)


def _context(protocol, trusted, own):
    context = ssl.SSLContext(protocol)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=trusted)
    with NamedTemporaryFile("w") as file:
        file.write(own)
        file.flush()
        context.load_cert_chain(file.name)
    return context
