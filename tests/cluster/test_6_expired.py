"""Every certificate has expired, the operator's too, and one command brings the cluster back."""

from datetime import UTC, datetime

import pytest

from tests import real_cluster as real
from tests.faults.neglect import containers, expire_everything
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.real
# This lab's etcd members have second addresses, by which SSH does not know their machines.
WAY_IN = "--control-plane=cp1,cp2,cp3"


def test_a_cluster_whose_certificates_have_expired_comes_back(lab, tmp_path):
    real.settle(lab)
    before, fresh = containers(lab), tmp_path / "admin.conf"
    expire_everything(lab)
    expired = lab.kubeconfig.read_text()

    status = as_json(lab, "status", WAY_IN, exits=3)
    assert [node["name"] for node in status["nodes"]] == real.control_planes(lab)
    assert {(each["check"], each["fix"]) for each in status["findings"]} == {
        ("CertificateExpired", "Run `kubehop certs renew`.")
    }

    kubehop(lab, "certs", "renew", WAY_IN, f"--write-kubeconfig={fresh}", "--yes")
    assert lab.kubeconfig.read_text() == expired
    lab.kubeconfig.write_text(fresh.read_text())
    real.settle(lab)
    assert containers(lab) == before
    expiries = (each["expires"] for each in as_json(lab, "certs", "status")["certificates"])
    assert min(map(datetime.fromisoformat, expiries)) > datetime.now(UTC)
