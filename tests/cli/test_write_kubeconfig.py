"""`certs renew --write-kubeconfig`, on a cluster in memory."""

from pathlib import Path

import pytest

from kubehop import yamlio
from tests.memory import example, mishaps
from tests.memory.access import connection_to

RENEW = "certs renew --control-plane cp1 --yes --write-kubeconfig"


@pytest.fixture
def cluster(monkeypatch):
    cluster = example.cluster("cp1", "cp2", "cp3", "w1")
    cluster.login_expired = True
    connection_to(cluster, monkeypatch)
    return cluster


def test_the_file_is_private_and_reaches_the_api_as_the_operator_does(kubehop, cluster):
    mishaps.expire(cluster)
    ran = kubehop(f"{RENEW} new.conf")
    assert ran.code == 0, ran.err
    config = yamlio.load(Path("new.conf").read_text(), "new.conf")
    assert config["clusters"][0]["cluster"]["server"] == "https://10.77.0.1:6443"
    assert Path("new.conf").stat().st_mode & 0o777 == 0o600
    key = config["users"][0]["user"]["client-certificate-data"]
    logs = "".join(path.read_text() for path in Path("kubehop-backups").glob("*.log"))
    assert key not in ran.out + ran.err + logs


def test_a_dead_node_blocks_the_renewal_but_not_the_login(kubehop, cluster):
    mishaps.power_off(cluster, "cp3")
    ran = kubehop(f"{RENEW} new.conf")
    assert (ran.code, Path("new.conf").exists(), cluster.changes) == (3, True, [])


@pytest.mark.parametrize("options", ["own.conf", "own.conf --kubeconfig own.conf", "none/new.conf"])
def test_no_file_of_the_operator_is_written(kubehop, cluster, options):
    Path("own.conf").write_text("mine")
    assert kubehop(f"{RENEW} {options}").code == 2
    assert (Path("own.conf").read_text(), cluster.changes) == ("mine", [])
