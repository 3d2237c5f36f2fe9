"""Build a cluster in memory from the recorded one: 1.31.4, with hand edits on several nodes."""

import copy
import json
from datetime import timedelta
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from kubehop.facts.endpoints import advertised
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.value import from_json, to_json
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
    """Return a new cluster with those of cp1 to cp3 and w1 to w3.

    cp3 is cordoned by hand. w3 was not recorded, and is a copy of w2.
    """
    return _cluster(names).copy()


def upgrade_etcd(cluster):
    """Move every member to a release that is safe to defragment. The recorded one is not."""
    path = layout.path_of(layout.ETCD)
    for machine in map(cluster.machines.get, cluster.etcd.members):
        machine.write(path, machine.text(path).replace("etcd:3.5.15-0", "etcd:3.5.24-0"))
        machine.start(layout.ETCD)


@cache
def _cluster(names):
    snapshot, clock = recorded.cluster(*names), Clock()
    if "w3" in names:
        twin = from_json(as_w3(to_json(recorded.node_of(snapshot, "w2")).decode()), Node)
        snapshot = replace(snapshot, nodes=(*snapshot.nodes, twin))
    clock.elapsed = -AGE.total_seconds()
    authorities = {}
    machines = {node.name: machine_of(node, clock, authorities) for node in snapshot.nodes}
    clock.elapsed = 0.0
    etcd = Etcd(
        {node.name: (node.etcd[0].id, advertised(node)[0]) for node in snapshot.control_planes}
    )
    api = api_of(snapshot, machines["cp1"].text(certificate_path("ca")))
    built = Cluster(clock, api, machines, etcd, machines["cp1"].text(certificate_path("ca")))
    built.catch_up()
    return built


def machine_of(node, clock, authorities):
    """`authorities` keeps the CAs' certificates, which the nodes share."""
    seen = node.machine
    machine = Machine(
        node.name, node.address, clock, seen.processes["kubelet"].argv, dict(seen.servers)
    )
    for path, file in seen.files.items():
        machine.write(path, file.text)
    for name, binary in seen.binaries.items():
        machine.write(binary.path, program(name, node.kubelet))
    for name, each in seen.certificates.items():
        is_ca = name.endswith("ca")
        pem = pki.issue(each.subject, each.names, clock.now, pki.A_YEAR * (10 if is_ca else 1))
        machine.set_certificate(name, authorities.setdefault(name, pem) if is_ca else pem)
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
    published = {"name": "kube-root-ca.crt", "namespace": "kube-system"}
    api.create("configmaps", {"metadata": published, "data": {"ca.crt": ca}})
    for key, document in copy.deepcopy(snapshot.objects).items():
        api.create(f"{key.partition('/')[0]}s", document)
    cordoned = {node.name: node.cordoned for node in snapshot.nodes}
    *others, w2 = json.loads(NODES.read_text())["items"]
    for node in (*others, w2, json.loads(as_w3(json.dumps(w2)))):
        if (name := node["metadata"]["name"]) in cordoned:
            node["spec"] |= {"unschedulable": True} if cordoned[name] else {}
            api.create("nodes", node)
    return api


def as_w3(text):
    return text.replace('w2"', 'w3"').replace("10.77.0.22", "10.77.0.23")
