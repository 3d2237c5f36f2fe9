"""Choose the proxy for a URL from the environment. The API and the mirror share this rule."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment

import httpx

_ALWAYS_DIRECT = ("127.0.0.0/8", "::1")
_PORTS = {"http": 80, "https": 443}


def environment_proxy(url: httpx.URL, *, or_all_proxy: bool = False) -> str | None:
    """Return the proxy for `url`, or None for a direct connection.

    NO_PROXY is read as kubectl reads it. ALL_PROXY, which kubectl ignores, counts only on request.
    """
    proxies = getproxies_environment()
    proxy = proxies.get(url.scheme) or (proxies.get("all") if or_all_proxy else None)
    direct = (*_ALWAYS_DIRECT, *proxies.get("no", "").lower().replace(",", " ").split())
    if not proxy or url.host == "localhost" or any(_covers(entry, url) for entry in direct):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of NO_PROXY matches: `*`, a network, or an address or domain with a port."""
    if entry == "*":
        return True
    host, colon, port = entry.rpartition(":")
    # The last group of an IPv6 address is no port, unless brackets come before it.
    if not colon or (":" in host and not host.endswith("]")):
        host = entry
    elif port != str(url.port or _PORTS.get(url.scheme)):
        return False
    with suppress(ValueError):
        address = ip_address(url.host)
        with suppress(ValueError):
            return address in ip_network(host.replace("[", "").replace("]", ""), strict=False)
        return False
    domain = host.removeprefix("*")
    return url.host == domain or url.host.endswith(f".{domain.removeprefix('.')}")
