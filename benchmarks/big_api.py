"""`status` and the API side of `upgrade plan` against kubectl, on a real API server and etcd.

Run as root: .venv/bin/python -m benchmarks.big_api [--nodes 500 5000]
"""

import argparse
import os
import ssl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from benchmarks import meter
from benchmarks.big_cluster import PODS_A_NODE, fill
from benchmarks.limits import Limits
from kubehop.lab.build import conda, rootfs
from tests.loopback import daemon, free_ports, listening, node_program
from tests.real_api import RealApi

RELEASE = "1.32.3"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@contextmanager
def filled(nodes: int) -> Iterator[RealApi]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        port, etcd_port, peer_port = free_ports(3)
        etcd_url = f"http://127.0.0.1:{etcd_port}"
        command = [
            *node_program(rootfs.node_root(), "etcd"),
            *(f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://127.0.0.1:{peer_port}"),
            *(f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}"),
            *("--unsafe-no-fsync", f"--quota-backend-bytes={8 * 2**30}"),
        ]
        stack.enter_context(daemon(command, folder / "etcd.log", lambda: listening(etcd_port)))
        server = RealApi(folder, conda.binaries(RELEASE) / "kube-apiserver", port, etcd_port)
        stack.callback(server.stop)
        server.start()
        trust = ssl.create_default_context(cafile=server.authority)
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        login = {"Authorization": f"Bearer {server.admin_token}"}
        patient = {"timeout": 120, "trust_env": False}
        with (
            httpx.Client(base_url=server.server, verify=trust, headers=login, **patient) as api,
            httpx.Client(base_url=etcd_url, **patient) as etcd,
        ):
            fill(api, etcd, nodes)
        yield server


def cost_of(name: str, *command: object) -> Cost:
    direct = {key: text for key, text in os.environ.items() if not key.lower().endswith("_proxy")}
    words = [sys.executable, "-m", meter.__name__, *map(str, command)]
    done = subprocess.run(words, env=direct, capture_output=True, text=True)
    cut_short = name == "kubectl" and done.returncode == meter.OUT_OF_MEMORY
    if done.returncode and not cut_short:
        sys.exit(f"{name} failed: {done.stderr[-2000:]}")
    cost = Cost(*map(float, done.stdout.split()))
    note = "".join(done.stderr.splitlines()[-1:])
    print(f"  {name:<8} {cost.seconds:7.1f} s {cost.megabytes:7.0f} MB  {note}", flush=True)
    return cost


def usual_cost(name: str, server: RealApi) -> Cost:
    """The median time of three runs, and the most memory."""
    command = (sys.executable, "-m", "benchmarks.api_side", name, server.kubeconfig)
    seconds, megabytes = zip(*(cost_of(name, *command) for _ in range(3)), strict=True)
    return Cost(median(seconds), max(megabytes))


def measure(nodes: int, limits: Limits) -> dict[str, Cost]:
    print(f"{nodes:,} workers and {nodes * PODS_A_NODE:,} pods", flush=True)
    with filled(nodes) as server:
        ours = {name: usual_cost(name, server) for name in ("status", "plan")}
        theirs = cost_of(
            "kubectl",
            *(conda.binaries(RELEASE) / "kubectl", f"--kubeconfig={server.kubeconfig}"),
            *(f"--cache-dir={server.folder}/cache", "get", "pods", "-A", "-o", "json"),
        )
    for name, cost in ours.items():
        limits.at_most(f"{name}: time, as a share of kubectl's", cost.seconds / theirs.seconds, 1)
        limits.at_most(f"{name}: peak memory, MB", cost.megabytes, 1000)
    return ours


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000], metavar="COUNT")
    sizes = sorted(set(parser.parse_args().nodes))
    if not 1 <= sizes[0] <= sizes[-1] <= 30_000:
        parser.error("--nodes takes counts from 1 to 30000")
    limits = Limits()
    costs = [measure(nodes, limits) for nodes in sizes]
    for name in costs[0] if len(sizes) > 1 else ():
        for what, few, many in zip(
            ("time", "memory"), costs[0][name], costs[-1][name], strict=True
        ):
            title = f"{name}: growth in {what}, {sizes[0]:,} to {sizes[-1]:,} workers"
            limits.at_most(title, many / few, sizes[-1] / sizes[0])
    return limits.missed


if __name__ == "__main__":
    sys.exit(main())
