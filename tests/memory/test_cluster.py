"""The cluster in memory is the recorded one, and fails loudly at what it does not know."""

import pytest

from kubehop.facts.ownership import addons_of
from kubehop.observe.cluster import observe
from kubehop.observe.renders import with_renders
from tests.memory import access, example
from tests.memory.renders import render
from tests.plan import example as recorded

NODES = ("cp1", "cp2", "cp3", "w1")


def facts_of(node):
    machine = node.machine
    return {
        "node": (node.name, node.address, node.kubelet, node.cordoned, node.apiserver),
        "files": {path: file.digest for path, file in machine.files.items()},
        "processes": {name: (each.argv, each.version) for name, each in machine.processes.items()},
        "certificates": {name: (c.subject, c.names) for name, c in machine.certificates.items()},
        "signers": set(machine.signers),
        "etcd": [(each.id, each.leader, set(each.members), each.problem) for each in node.etcd],
    }


def test_observing_it_finds_what_the_real_cluster_showed():
    snapshot = access.run(example.cluster(*NODES), observe)
    assert list(map(facts_of, snapshot.nodes)) == list(
        map(facts_of, recorded.cluster(*NODES).nodes)
    )


def test_its_renders_are_those_of_the_real_nodes():
    async def work(cluster):
        snapshot = await observe(cluster)
        return await with_renders(cluster, snapshot, addons_of(snapshot), [recorded.NEW])

    renders = access.run(example.cluster(*NODES), work).renders
    for version, real in recorded.cluster().renders.items():
        assert renders[version].files == {name: real.files[name] for name in NODES}
        assert renders[version].objects == real.objects


def test_an_unknown_script_fails_the_test():
    def work(cluster):
        return cluster.transport.host("cp1", "10.77.0.11").run("uptime")

    with pytest.raises(AssertionError, match="does not know this script"):
        access.run(example.cluster("cp1"), work)


def test_an_unknown_resource_fails_the_test():
    with pytest.raises(AssertionError, match="does not serve /api/v1/services"):
        access.run(example.cluster("cp1"), lambda cluster: cluster.api.get("/api/v1/services"))


def test_an_input_that_kubeadm_has_not_seen_fails_the_test(monkeypatch):
    monkeypatch.delenv("RECORD_KUBEADM", raising=False)
    with pytest.raises(AssertionError, match="has not been recorded"):
        render("1.31.4", "manifests", {"config.yaml": "kind: Unheard"})
