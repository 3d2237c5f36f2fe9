"""Two hops on three control-plane nodes with CoreDNS skipped, while DNS is being asked."""

import json
from contextlib import contextmanager

import pytest

from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

# A resolver's usual second try, on a node that is held back, so that the asker is never drained.
NAME = "kubernetes.default.svc.cluster.local"
ASK = f"timeout 2 nslookup -type=a {NAME} | grep -q 'Address: 10.96.0.1$'"
LOOP = f"while :; do if {ASK} || {ASK}; then echo ok; else echo failed; fi; sleep 0.5; done"


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.30.3", 3, 1, upgrade_to=["1.31.4", "1.32.3"])) as running:
        yield running


@contextmanager
def dns_answering(lab):
    pinned = json.dumps({"spec": {"nodeName": "w1"}})
    lab.kubectl(
        "run",
        "asker",
        f"--image={BUSYBOX_IMAGE}",
        f"--overrides={pinned}",
        "--command",
        "--",
        "sh",
        "-c",
        LOOP,
    )
    lab.kubectl("wait", "pod/asker", "--for=condition=Ready", "--timeout=120s")
    try:
        yield
        answers = lab.kubectl("logs", "asker").split()
    finally:
        lab.kubectl("delete", "pod/asker", "--grace-period=1")
    print(f"{answers.count('failed')} of {len(answers)} lookups failed")
    assert answers.count("ok") > 100
    assert "failed" not in answers


def coredns(lab):
    return real.get(lab, layout.COREDNS)["metadata"]["generation"], real.get(lab, layout.COREFILE)[
        "data"
    ]


def test_by_flag_under_a_kubeadm_without_phases(lab):
    before = coredns(lab)
    with dns_answering(lab):
        skip = ("--skip-phases", "addon/coredns")
        done = kubehop(lab, "upgrade", "apply", "1.31.4", *skip, "--workers=hold", "--yes")
    assert "addon/coredns, by --skip-phases" in done.stdout
    assert coredns(lab) == before
    assert "kube-proxy:v1.31.4" in json.dumps(real.get(lab, layout.PROXY)["spec"])


def test_by_a_stored_skip_from_another_machine(lab, tmp_path):
    before = coredns(lab)
    kubehop(lab, "upgrade", "skips", "--add", "addon/coredns")
    elsewhere = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
    with dns_answering(lab):
        done = kubehop(lab, "upgrade", "apply", "1.32.3", "--workers=hold", "--yes", **elsewhere)
    assert "addon/coredns, by the cluster" in done.stdout
    assert coredns(lab) == before


def test_a_later_run_finishes_what_was_left(lab):
    assert as_json(lab, "upgrade", "skips", "--remove", "addon/coredns") == {"skips": []}
    assert real.running_versions(lab)["w1", "kubelet"] == "1.30.3"
    kubehop(lab, "upgrade", "apply", "1.32.3", "--yes")
    assert "coredns:v1.11.3" in json.dumps(real.get(lab, layout.COREDNS)["spec"])
    assert "disable denial" in real.get(lab, layout.COREFILE)["data"]["Corefile"]
    assert set(real.running_versions(lab).values()) == {"1.32.3"}
    kubehop(lab, "drift")
