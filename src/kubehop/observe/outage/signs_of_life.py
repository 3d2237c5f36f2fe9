"""Ask from another node whether a machine lives. That SSH fails does not show that it is dead."""

import re

from kubehop.concurrently import concurrently
from kubehop.facts.endpoints import ANONYMOUS, https_url
from kubehop.host.transport import Host
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.observe.restore.cluster import ask

_PORTS = {"API server": 6443, "kubelet": 10250}
# Any other failure, such as a refused certificate, comes from something that listens.
_SILENCE = re.compile(r"dial tcp|was refused|Client\.Timeout|deadline exceeded")


async def answering(witness: Host, address: str | None, member: EtcdPeer | None) -> list[str]:
    """Name what still answers of a machine's etcd member, API server and kubelet."""
    urls = {name: https_url(address, port) for name, port in _PORTS.items()} if address else {}
    if member and member.urls:
        urls["etcd member"] = member.urls[0]
    results = await concurrently(
        ask(witness, *ANONYMOUS, f"--server={url}", "get", "--raw", "/version")
        for url in urls.values()
    )
    pairs = zip(urls, results, strict=True)
    return [name for name, result in pairs if not _SILENCE.search(result.stderr)]
