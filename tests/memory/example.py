"""Build a cluster in memory from the recorded one: 1.31.4, with hand edits on several nodes."""

import copy
import json
from datetime import timedelta
from functools import cache
from pathlib import Path

from tests.memory import pki
from tests.memory.api_server import ApiServer
from tests.memory.clock import Clock
from tests.memory.cluster import Cluster
from tests.memory.etcd import Etcd
from tests.memory.machine import PKI, Machine, certificate_path, program
from tests.plan import example as recorded

NODES = Path(__file__).parents[1] / "recorded" / "cluster-1.31.4" / "api" / "nodes.json"
AGE = timedelta(days=100)


def cluster(*names):
    """Return a new cluster with those of cp1, cp2, cp3, w1 and w2. cp3 is cordoned by hand."""
    return _cluster(names).copy()


@cache
def _cluster(names):
    snapshot, clock = recorded.cluster(*names), Clock()
    clock.elapsed = -AGE.total_seconds()
    certificates = {}
    machines = {node.name: machine_of(node, clock, certificates) for node in snapshot.nodes}
    clock.elapsed = 0.0
    etcd = Etcd({node.name: node.etcd[0].id for node in snapshot.control_planes})
    api = api_of(snapshot, machines["cp1"].text(certificate_path("ca")))
    built = Cluster(clock, api, machines, etcd)
    built.catch_up()
    return built


def machine_of(node, clock, certificates):
    """Nodes share the CAs, so `certificates` keeps each by its recorded digest."""
    seen = node.machine
    machine = Machine(node.name, node.address, clock, seen.processes["kubelet"].argv, seen.servers)
    for path, file in seen.files.items():
        machine.write(path, file.text)
    for name, binary in seen.binaries.items():
        machine.write(binary.path, program(name, node.kubelet))
    for name, each in seen.certificates.items():
        lifetime = pki.A_YEAR * (10 if name.endswith("ca") else 1)
        pem = pki.issue(each.subject, each.names, clock.now, lifetime)
        machine.write(certificate_path(name), certificates.setdefault(each.digest, pem))
        if node.control_plane and not name.endswith(".conf"):
            machine.write(f"{PKI}/{name}.key", "a key")
    for kind in ("key", "pub") if node.control_plane else ():
        machine.write(f"{PKI}/sa.{kind}", "a key")
    for name in seen.processes:
        machine.start(name)
    machine.counts.clear()
    return machine


def api_of(snapshot, ca):
    api = ApiServer()
    for name in ("kube-system", "kube-public"):
        api.create("namespaces", {"metadata": {"name": name}})
    api.create("configmaps", {"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": ca}})
    for key, document in copy.deepcopy(snapshot.objects).items():
        api.create(f"{key.partition('/')[0]}s", document)
    cordoned = {node.name: node.cordoned for node in snapshot.nodes}
    for node in json.loads(NODES.read_text())["items"]:
        if (name := node["metadata"]["name"]) in cordoned:
            node["spec"] |= {"unschedulable": True} if cordoned[name] else {}
            api.create("nodes", node)
    return api
