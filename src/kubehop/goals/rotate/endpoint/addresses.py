"""Read an endpoint, and move kubeconfigs from one to another."""

import ipaddress
import re
from contextlib import suppress

from cryptography import x509

from kubehop.errors import InputError
from kubehop.facts.endpoints import host_of, https_url
from kubehop.goals.rotate.kubeconfigs import edited
from kubehop.model.value import Document

_ENDPOINT = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<host>[a-z0-9.-]+))(?::(?P<port>\d{1,5}))?")
_NAME = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)(\.(?!-)[a-z0-9-]{1,63}(?<!-))*")


def read_endpoint(text: str, default_port: int = 6443) -> str:
    """Return it as HOST:PORT, in lower case. It may be a kubeconfig's URL."""
    bare = text.strip().lower().removeprefix("https://").rstrip("/")
    with suppress(ValueError):  # kubeadm takes an IPv6 address with no port and no brackets.
        bare = f"[{ipaddress.IPv6Address(bare)}]"
    match = _ENDPOINT.fullmatch(bare)
    if match and 0 < (port := int(match["port"] or default_port)) < 2**16:
        host = match["v6"] or match["host"]
        is_name = _NAME.fullmatch(host) and len(host) < 254 and not re.fullmatch(r"[0-9.]+", host)
        if is_name or isinstance(general_name(host), x509.IPAddress):
            return https_url(host, port).removeprefix("https://")
    raise InputError(f"{text!r} is no endpoint. Write HOST:PORT, such as api.example.com:6443.")


def general_name(endpoint_or_host: str) -> x509.GeneralName:
    """Return the name that a certificate must have for it."""
    for host in (endpoint_or_host, host_of(endpoint_or_host)):
        with suppress(ValueError):
            return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host_of(endpoint_or_host))


def leads_to(server: str, endpoint: str, default_port: int = 443) -> bool:
    with suppress(InputError):
        return read_endpoint(server, default_port) == endpoint
    return False


def moved(kubeconfig: str, old: str, new: str) -> str:
    """Return the kubeconfig with the new endpoint wherever it had the old one."""

    def move(cluster: Document) -> None:
        if leads_to(str(cluster.get("server")), old):
            cluster["server"] = f"https://{new}"

    return edited(kubeconfig, move)
