"""What happens to a neglected cluster in memory, and a machine to replace a node with."""

from datetime import timedelta

from kubehop.model.cluster.machine import signer_of
from tests.memory import example, pki
from tests.memory.machine import Machine

LONG_AGO = timedelta(days=400)


def expire(cluster, *names, only=None):
    """Let the certificates of these nodes, or of all, run out. `only` chooses one certificate."""
    for machine in map(cluster.machines.get, names or cluster.machines):
        for name, pem in machine.certificates().items():
            if name != signer_of(name) and only in (None, name):
                old = pki.read(pem)
                expired = pki.issue(old.subject, old.names, cluster.clock.now - LONG_AGO)
                machine.set_certificate(name, expired)
        for name in list(machine.processes):
            machine.start(name)
        machine.counts.clear()
    cluster.login_expired = not names
    cluster.wait(60)


def power_off(cluster, *names):
    for name in names:
        cluster.machines[name].power_off()
    cluster.wait(60)


def fill_etcd(cluster):
    example.upgrade_etcd(cluster)
    cluster.etcd.full = True
    for member in cluster.etcd.members.values():
        member.size = member.used = 2 * 2**30


def add_machine(cluster, name, address):
    """Add a machine that has only a container runtime."""
    argv = cluster.machines["cp1"].kubelet_argv
    cluster.machines[name] = Machine(name, address, cluster.clock, argv, {})
