"""Three control-plane nodes, and then one, each with a worker. The files here use them in order."""

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import workload
from tests.faults.mishaps import FIRST, SECOND
from tests.real_cluster import booted


@pytest.fixture(scope="session", params=[3, 1], ids=["three", "single"])
def lab(request):
    with booted(Spec("1.31.4", request.param, 1, upgrade_to=[FIRST, SECOND])) as running:
        workload.deploy(running)
        if request.param == 1:  # As kubeadm writes it when there is no load balancer.
            server = f"--server=https://{running.advertise_address('cp1')}:6443"
            running.kubectl("config", "set-cluster", "kubernetes", server)
        yield running
