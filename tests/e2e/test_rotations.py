"""Each rotation on 3 + 2 nodes: undisturbed, aborted, killed at each stage, and restored across."""

import base64
import json
import time
from contextlib import contextmanager

import pytest

from kubehop import yamlio
from kubehop.facts.endpoints import host_of
from kubehop.lab.cluster import Spec
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults import clients
from tests.faults.mishaps import started
from tests.real_cluster import ETCDCTL, as_json, kubehop

pytestmark = pytest.mark.e2e

SPARES = ("w3", "w4", "w5", "cp4")
ENCRYPTION = ("rotate", "encryption-key")
TOKENS = ("rotate", "service-account-key")
STORED = "/registry/secrets/default/probed"
NAMES = ("first.example.test", "second.example.test")


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", upgrade_to=["1.32.3"], spare=SPARES)) as running:
        if "probed" not in running.kubectl("get", "secrets"):
            clients.deploy(running)
        yield running


@contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"FIGURE {what}: {time.monotonic() - began:.0f} s")


def kill_at_each(lab, stages, *command):
    for stage in stages:
        with started(lab, *command, "--yes") as run:
            run.reach(stage)


def open_rotation(lab):
    findings = json.loads(lab.run(*real.command(lab, "status", "-o", "json")).stdout)["findings"]
    return "".join(each["message"] for each in findings if each["check"] == "RotationOpen")


def on_each_server(lab, *arguments):
    """What kubectl says of one request to each API server."""
    servers = (
        f"--server=https://{lab.advertise_address(n)}:6443" for n in real.control_planes(lab)
    )
    answers = [lab.run("kubectl", server, *arguments) for server in servers]
    return [each.stderr or "ok" for each in answers]


def digests(lab, *paths):
    return [lab.ssh(node, f"sha256sum {' '.join(paths)}") for node in real.control_planes(lab)]


def assert_joins_and_restores(lab, spare, backup):
    kubehop(lab, "nodes", "join", spare, "--like", "w1", "--yes")
    kubehop(lab, "nodes", "remove", spare, "--yes")
    lab.cut_power(spare)
    lab.kubectl("create", "configmap", "after-the-backup")
    kubehop(lab, "backup", "restore", backup, "--yes")
    real.settle(lab)
    assert "after-the-backup" not in lab.kubectl("get", "configmaps")
    assert on_each_server(lab, "get", "--raw", clients.SECRET) == ["ok"] * 3
    assert open_rotation(lab) == ""


def stored_secret(lab):
    return json.loads(lab.ssh("cp1", f"{ETCDCTL} get -w json {STORED}"))["kvs"][0]["value"]


def test_encryption_is_turned_on_after_one_abort(lab):
    manifests = digests(lab, layout.path_of(layout.APISERVER))
    with clients.undisturbed(lab):
        kill_at_each(lab, ["written again"], *ENCRYPTION)
        assert "'rewrite'" in open_rotation(lab)
        assert "RotationOpen" in kubehop(lab, "upgrade", "apply", "1.32.3", "--yes", exits=3).stderr
        kubehop(lab, *ENCRYPTION, "--abort", "--yes")
        assert b"swordfish" in base64.b64decode(stored_secret(lab))
        assert digests(lab, layout.path_of(layout.APISERVER)) == manifests
        with timed("encryption-key"):
            kubehop(lab, *ENCRYPTION, "--yes")
    assert base64.b64decode(stored_secret(lab)).startswith(b"k8s:enc:secretbox:v1:key-")
    assert as_json(lab, "drift")["edits"] == []


def test_the_encryption_key_is_rotated_across_kills(lab):
    backup, old = as_json(lab, "backup", "create")["folder"], stored_secret(lab)
    stages = ("record the rotation", "cp1: stopping", "cp2: write with", "write all", "cp3: drop")
    with clients.undisturbed(lab):
        kill_at_each(lab, stages, *ENCRYPTION)
        assert "no way back" in kubehop(lab, *ENCRYPTION, "--abort", "--yes", exits=3).stderr
        kubehop(lab, *ENCRYPTION, "--yes")
    new = stored_secret(lab)
    lab.ssh("cp1", f"echo {old} | base64 -d | {ETCDCTL} put {STORED}")
    answers = on_each_server(lab, "get", "--raw", clients.SECRET)
    lab.ssh("cp1", f"echo {new} | base64 -d | {ETCDCTL} put {STORED}")
    assert all("no matching" in answer for answer in answers), answers
    assert_joins_and_restores(lab, "w3", backup)


def test_the_service_account_key_is_rotated(lab):
    metadata = {"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token"}
    lab.kubectl("apply", "--filename=-", stdin=json.dumps(secret | {"metadata": metadata}))
    backup, keys = as_json(lab, "backup", "create")["folder"], "/etc/kubernetes/pki/sa.*"

    def answers(token):
        anonymous = ("--kubeconfig=/dev/null", "--insecure-skip-tls-verify", f"--token={token}")
        return on_each_server(lab, *anonymous, "get", "--raw", "/api")

    old, before = (
        lab.kubectl("create", "token", "default", "--duration=5h").strip(),
        digests(lab, keys),
    )
    with clients.undisturbed(lab):
        kill_at_each(lab, ["cp2: sign tokens"], *TOKENS)
        kubehop(lab, *TOKENS, "--abort", "--yes")
        assert (digests(lab, keys), answers(old)) == (before, ["ok"] * 3)
        stages = (
            "record the",
            "cp2: stopping",
            "cp1: sign",
            "w1: waiting for kubelet",
            "cp2: drop",
        )
        kill_at_each(lab, stages, *TOKENS)
        kubehop(lab, *TOKENS, "--yes")
        assert all("logged in" in answer for answer in answers(old))
        with timed("service-account-key"):
            kubehop(lab, *TOKENS, "--yes")
    legacy = lab.kubectl("get", "secret/legacy", "-o", "jsonpath={.data.token}")
    assert answers(base64.b64decode(legacy).decode()) == ["ok"] * 3
    assert_joins_and_restores(lab, "w4", backup)


def test_the_endpoint_moves(lab):
    old = real.stored_config(lab)["controlPlaneEndpoint"]
    first, second = (("config", "set", f"controlPlaneEndpoint={name}:6443") for name in NAMES)
    assert "EndpointUnreachable" in kubehop(lab, *first, "--yes", exits=3).stderr
    for node in (*lab.nodes, "w5", "cp4"):
        lab.ssh(node, f"echo {host_of(old)} {' '.join(NAMES)} >>/etc/hosts")
    backup = as_json(lab, "backup", "create")["folder"]

    def assert_everywhere(endpoint):
        texts = [lab.ssh(node, f"cat {layout.KUBELET_CONF}") for node in lab.nodes]
        texts += [lab.kubectl("get", "--raw", layout.CLUSTER_INFO)]
        texts += [lab.kubectl("get", "--raw", layout.api_path(layout.PROXY_CONFIG))]
        assert all(f"server: https://{endpoint}" in text for text in texts)
        assert real.stored_config(lab)["controlPlaneEndpoint"] == endpoint

    with clients.undisturbed(lab):
        kill_at_each(lab, ["cluster-info and kube-proxy at"], *first)
        kubehop(lab, *first, "--abort", "--yes")
        assert_everywhere(old)
        assert not real.serves_name(lab, "cp1", NAMES[0])
        with timed("endpoint"):
            assert "deployment default/caller" in kubehop(lab, *first, "--yes").stdout
        kill_at_each(lab, ("record the", "cp2: stopping", "cp2: point", "move workers"), *second)
        kubehop(lab, *second, "--yes")
    assert_everywhere(f"{NAMES[1]}:6443")
    assert_joins_and_restores(lab, "w5", backup)
    assert_everywhere(f"{NAMES[1]}:6443")


def test_the_cas_are_rotated(lab, tmp_path):
    backup, cas = as_json(lab, "backup", "create")["folder"], "/etc/kubernetes/pki/*ca.*"
    old, fresh, before = tmp_path / "old.conf", tmp_path / "new.conf", digests(lab, cas)
    old.write_text(lab.kubeconfig.read_text())
    command = ("rotate", "ca", f"--kubeconfig={old}", f"--write-kubeconfig={fresh}")

    def follow():
        fresh.with_suffix(".next").write_text(fresh.read_text())
        fresh.with_suffix(".next").replace(lab.kubeconfig)

    with clients.undisturbed(lab):
        kill_at_each(lab, ("record the", "cp2: stopping", "restarting pods"), *command)
        assert "add the new CA" in kubehop(lab, *command, "--yes", exits=4).stderr
        kill_at_each(lab, ["cp2: get certificates"], *command)
        kubehop(lab, *command, "--abort", "--yes")
        assert digests(lab, cas) == before
        with timed("ca, the stage trust"):
            kubehop(lab, *command, "--yes", exits=4)
        follow()
        with timed("ca, the stage sign"):
            assert "replace each certificate" in kubehop(lab, *command, "--yes", exits=4).stderr
        follow()
        kill_at_each(lab, ("w1: waiting for kubelet", "cp3: stopping"), *command)
        kubehop(lab, *command, "--control-plane=cp1", "--yes")
        follow()
    stolen = yamlio.load(old.read_text(), "")
    stolen["clusters"] = yamlio.load(fresh.read_text(), "")["clusters"]
    (tmp_path / "stolen.conf").write_text(yamlio.dump(stolen))
    answers = on_each_server(lab, f"--kubeconfig={tmp_path}/stolen.conf", "get", "--raw", "/api")
    assert all("logged in" in answer or "Forbidden" in answer for answer in answers), answers
    assert "has ended" in kubehop(lab, *command, "--control-plane=cp1", "--yes", exits=3).stderr
    assert as_json(lab, "drift")["edits"] == []

    kubehop(lab, "backup", "restore", backup, "--yes")
    real.settle(lab)
    with timed("ca"):
        kubehop(lab, "rotate", "ca", "--no-pause", f"--write-kubeconfig={fresh}", "--yes")
    follow()
    real.settle(lab)


def test_then_a_node_joins_and_plain_kubeadm_upgrades(lab):
    kubehop(lab, "nodes", "join", "cp4", "--like", "cp1", "--yes")
    kubehop(lab, "nodes", "remove", "cp4", "--yes")
    real.plain_kubeadm(lab, "1.32.3")
    real.settle(lab)
    assert on_each_server(lab, "get", "--raw", clients.SECRET) == ["ok"] * 3
    assert real.stored_config(lab)["kubernetesVersion"] == "v1.32.3"
