"""The memory and the writes of an operator with nothing to do, on a real API server and etcd.

Run as root: .venv/bin/python -m benchmarks.idle_operator [--nodes 5000]
"""

import argparse
import asyncio
import re
import sys
from pathlib import Path

from benchmarks.big_api import filled
from benchmarks.limits import Limits
from kubehop.kube.client import Api
from kubehop.observe.access import Access
from kubehop.observe.connection import Connection, opened
from kubehop.operator.fingerprint import read_fingerprint
from kubehop.operator.reporter import Reporter
from kubehop.operator.resource import COLLECTION, PATH
from kubehop.operator.spec import Spec
from tests.loopback import free_ports
from tests.operator.tools import install_crd, resource
from tests.real_api import RealApi

SECONDS, INTERVAL = 120, 5


async def declare_ready(access: Access) -> None:
    """Store the status that a round leaves. None can be played, since no kubelet runs."""
    await install_crd(access.api)
    reporter = Reporter(access.api, await access.api.create(COLLECTION, resource({})))
    fingerprint, version = await read_fingerprint(access, Spec())
    reporter.note(fingerprint=fingerprint, version=version)
    await reporter.enter("Ready", "")


async def watch_operator(server: RealApi) -> float:
    """Let it run, and return its peak memory in MB."""
    [port] = free_ports(1)
    operator = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "kubehop", "operator", "run", f"--listen=127.0.0.1:{port}"),
        *(f"--kubeconfig={server.kubeconfig}", f"--interval={INTERVAL}s"),
    )
    try:
        await asyncio.sleep(SECONDS)
        status = Path(f"/proc/{operator.pid}/status").read_text()
    finally:
        operator.terminate()
        await operator.wait()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


async def requests(api: Api, verbs: str, resources: str) -> int:
    """Count what the API server has been asked so far, by its own metrics."""
    pattern = rf'apiserver_request_total{{.*resource="(?:{resources})".*verb="(?:{verbs})".* (\d+)'
    return sum(map(int, re.findall(pattern, (await api.raw("/metrics")).decode())))


async def measure(server: RealApi) -> bool:
    limits = Limits()
    async with opened(Connection(server.kubeconfig)) as access:
        await declare_ready(access)
        # Not Leases or ConfigMaps, which the API server writes by itself too.
        asked = ("POST|PUT|PATCH|APPLY|DELETE", "pods|nodes|events|kubeadmclusters")
        writes = await requests(access.api, *asked)
        looks = await requests(access.api, "LIST", "nodes")
        limits.at_most("peak memory, MB", await watch_operator(server), 150)
        limits.at_most("writes", await requests(access.api, *asked) - writes, 0)
        pages = await requests(access.api, "LIST", "nodes") - looks
        phase = (await access.api.get(PATH))["status"]["phase"]
    print(f"It read {pages} pages of Nodes, and is {phase}.")
    return limits.missed or not pages


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, metavar="COUNT")
    with filled(parser.parse_args().nodes) as server:
        return asyncio.run(measure(server))


if __name__ == "__main__":
    sys.exit(main())
