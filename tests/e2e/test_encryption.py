"""Three control-plane nodes that encrypt Secrets: no step may leave one unable to read them."""

import base64
import hashlib
import json

import pytest

from kubehop.lab.cluster import Spec
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

PATH = "/etc/enc/enc.yaml"


def key(name, secret=None):
    digest = hashlib.sha256((secret or name).encode()).digest()
    return {"name": name, "secret": base64.b64encode(digest).decode()}


def config(*keys):
    providers = [{"aescbc": {"keys": keys}}, {"identity": {}}]
    resources = [{"resources": ["secrets"], "providers": providers}]
    kind = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return json.dumps(kind | {"resources": resources})


OLD, NEW = key("old"), key("new")


@pytest.fixture(scope="module")
def lab():
    server = {
        "extraArgs": {"encryption-provider-config": PATH},
        "extraVolumes": [{"name": "enc", "hostPath": "/etc/enc", "mountPath": "/etc/enc"}],
    }
    spec = Spec("1.31.4", 3, 0, cluster_config={"apiServer": server}, files={PATH: config(OLD)})
    with real.booted(spec) as running:
        running.kubectl("create", "secret", "generic", "sealed", "--from-literal=word=swordfish")
        yield running


@pytest.fixture
def send(lab, tmp_path):
    def run(*keys, exits=0, more=()):
        (tmp_path / "enc.yaml").write_text(config(*keys))
        file = f"--file={PATH}={tmp_path}/enc.yaml"
        return kubehop(lab, "config", "set", file, *more, "--yes", exits=exits).stderr

    return run


def assert_every_server_reads(lab):
    for node in real.control_planes(lab):
        server = f"--server=https://{lab.advertise_address(node)}:6443"
        assert "sealed" in lab.ssh(node, f"{real.ADMIN} {server} get secrets --all-namespaces")


def test_a_node_that_cannot_be_read_is_not_taken_for_dead(lab, tmp_path):
    broken = tmp_path / "ssh_config"
    broken.write_text(f"Host cp3\n  Port 9\n{lab.ssh_config.read_text()}")
    said = kubehop(lab, "status", "--ssh-config", broken, exits=3).stdout
    assert "NodeUnreadable" in said
    assert "EtcdUnhealthy" not in said


def test_another_key_on_one_node_is_drift_and_blocks_a_restart(lab):
    lab.ssh("cp2", f"cp -p {PATH} /root/enc.yaml")
    lab.put("cp2", PATH, config(key("old", "another secret")))
    try:
        [differing] = as_json(lab, "drift", exits=1)["disagreements"]
        assert differing["values"] == {"cp1": 1, "cp2": 2, "cp3": 1}
        assert "UnreadableData" in kubehop(lab, "certs", "renew", "--yes", exits=3).stderr
    finally:
        lab.ssh("cp2", f"cp -p /root/enc.yaml {PATH}")
    kubehop(lab, "drift")


def test_one_key_replaced_on_every_node_blocks_a_restart(lab):
    for node in real.control_planes(lab):
        lab.ssh(node, f"cp -p {PATH} /root/enc.yaml")
        lab.put(node, PATH, config(key("old", "another secret")))
    try:
        assert "UnreadableData" in kubehop(lab, "certs", "renew", "--yes", exits=3).stderr
    finally:
        for node in real.control_planes(lab):
            lab.ssh(node, f"cp -p /root/enc.yaml {PATH}")


def test_a_key_is_rotated_in_the_safe_order_only_and_with_no_waiver(lab, send):
    waiver = ("--waive", "UnreadableData")
    assert "second place" in send(NEW, OLD, exits=3, more=waiver)
    send(OLD, NEW)
    send(NEW, OLD)
    assert "written with the aescbc key 'old'" in send(NEW, exits=3, more=waiver)
    secrets = lab.kubectl("get", "secrets", "--all-namespaces", "-o", "json")
    lab.kubectl("replace", "--filename=-", stdin=secrets)
    send(NEW)
    assert_every_server_reads(lab)
