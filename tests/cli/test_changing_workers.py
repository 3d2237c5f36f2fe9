"""What the commands say when a worker leaves or joins while they run."""

import pytest

from kubehop.model import layout
from tests.goals.fleet import delete, leave
from tests.memory import access, example
from tests.memory.machine import program

OUTGROWN = layout.staged("1.30.3", "kubeadm")


@pytest.fixture
def cluster(kubehop, monkeypatch):
    built = example.cluster("cp1", "w1", "w2")
    access.connection_to(built, monkeypatch)
    return built


def before(script, monkeypatch, act):
    """Act just before w2 runs a script that starts so."""
    original = access.Host.run

    async def run(host, text, *args, **options):
        if host.name == "w2" and text.startswith(script):
            act()
        return await original(host, text, *args, **options)

    monkeypatch.setattr(access.Host, "run", run)


@pytest.mark.parametrize("script", ["printf", "rm -rf"], ids=["listing", "removal"])
def test_prune_skips_a_worker_that_is_deleted(kubehop, cluster, monkeypatch, script):
    for machine in cluster.machines.values():
        machine.write(OUTGROWN, program("kubeadm", "1.30.3"))
    before(script, monkeypatch, lambda: delete(cluster, "w2"))
    ran = kubehop("backup prune --yes -o json")
    assert (ran.code, list(ran.json["nodes"])) == (0, ["cp1", "w1"])
    assert [name for name, each in cluster.machines.items() if OUTGROWN in each.files] == ["w2"]


def test_prune_fails_if_a_worker_is_only_unreachable(kubehop, cluster, monkeypatch):
    machine = cluster.machines["w2"]
    machine.write(OUTGROWN, program("kubeadm", "1.30.3"))
    before("rm -rf", monkeypatch, lambda: setattr(machine, "reachable", False))
    ran = kubehop("backup prune --yes")
    assert ran.code == 5
    assert "no route to host" in ran.err


def test_an_upgrade_pauses_at_its_end_for_a_worker_that_has_joined(kubehop, cluster):
    join = leave(cluster)
    cluster.on_change = lambda what: what == "POST leases/kubehop-lock" and join()
    ran = kubehop("upgrade apply 1.32.3 --yes --binaries", access.mirror_folder().name)
    assert ran.code == 4
    assert "All is upgraded but w2" in ran.err
    assert "The cluster runs 1.32.3" not in ran.out
