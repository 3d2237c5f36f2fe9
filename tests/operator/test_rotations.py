"""Rotations that the spec asks for, on a cluster in memory."""

import pytest

from tests.goals import commands
from tests.memory import kubeadm
from tests.memory.machine import PKI
from tests.memory.secured import build, servers
from tests.operator.resources import declare, disturbances, play, round_with
from tests.rotate.runs import ONE, killed_after, record_of


@pytest.fixture
def cluster():
    built = build.cluster(*ONE)
    built.secured.login = ""  # A pod logs in with a token.
    return built


def played(cluster, folder):
    """Play a round with the CA that the operator's pod has as a file by now."""
    cluster.authority = cluster.api.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"]
    return play(cluster, folder)


def approved(cluster, folder):
    waiting = played(cluster, folder)
    assert waiting.phase == "AwaitingApproval", waiting.awaiting
    declare(cluster, approve=waiting.plan.digest)
    return played(cluster, folder)


def encryption_keys(cluster):
    return servers.encryption_keys(cluster.machines["cp1"])


def test_each_text_asks_for_one_rotation_and_needs_its_own_approval(cluster, tmp_path):
    declare(cluster, rotate={"encryptionKey": "first"})
    assert "turn encryption on" in played(cluster, tmp_path).plan.summary
    assert disturbances(cluster) == []
    assert approved(cluster, tmp_path).phase == "Ready"
    [first] = encryption_keys(cluster)
    cluster.changes.clear()
    assert (played(cluster, tmp_path).phase, cluster.changes) == ("Ready", [])

    declare(cluster, rotate={"encryptionKey": "second"})
    assert approved(cluster, tmp_path).phase == "Ready"
    assert first not in (None, *encryption_keys(cluster))


def test_several_requests_run_in_turn(cluster, tmp_path):
    old = servers.token_keys(cluster.machines["cp1"])
    rotate = {"serviceAccountKey": "a", "ca": "a", "authorities": ["etcd"], "noPause": True}
    settings = {"controlPlaneEndpoint": build.NEW_NAME}
    declare(cluster, rotate=rotate, settings=settings, approval="automatic")
    assert played(cluster, tmp_path).phase == "Ready"
    stored = kubeadm.stored_document(cluster, "kubeadm-config")
    assert stored["controlPlaneEndpoint"] == f"{build.NEW_NAME}:6443"
    assert servers.token_keys(cluster.machines["cp1"]) != old
    assert cluster.machines["cp1"].text(f"{PKI}/etcd/ca.crt") not in cluster.secured.originals
    assert cluster.secured.lockouts == set()


def test_a_stored_endpoint_without_a_port_can_move_to_443(cluster, tmp_path):
    data, name = cluster.api.get("configmaps", "kubeadm-config")["data"], "ClusterConfiguration"
    data[name] = data[name].replace(build.ENDPOINT, "10.77.0.1")
    declare(cluster, settings={"controlPlaneEndpoint": "10.77.0.1:443"})
    assert played(cluster, tmp_path).phase == "AwaitingApproval"


def test_each_pause_needs_a_new_approval_even_where_that_is_automatic(cluster, tmp_path):
    declare(cluster, rotate={"ca": "audit"}, approval="automatic")
    assert played(cluster, tmp_path).phase == "Waiting"
    for stage, advice in (("trust", "add the new CA"), ("sign", "replace each certificate")):
        waiting = played(cluster, tmp_path)
        assert (waiting.phase, record_of(cluster)["begun"][-1]) == ("AwaitingApproval", stage)
        assert advice in waiting.awaiting.what
        declare(cluster, approve=waiting.plan.digest)
        status = played(cluster, tmp_path)
    assert (status.phase, record_of(cluster), cluster.secured.lockouts) == ("Ready", {}, set())
    assert cluster.machines["w1"].text(f"{PKI}/ca.crt") not in cluster.secured.originals


def test_taking_the_request_away_aborts_and_uses_up_its_approvals(cluster, tmp_path):
    old = cluster.machines["cp1"].text(f"{PKI}/etcd/ca.crt")
    request = {"ca": "audit", "authorities": ["etcd"]}
    declare(cluster, rotate=request, approval="automatic")
    played(cluster, tmp_path)
    assert approved(cluster, tmp_path).phase == "Waiting"
    declare(cluster, rotate=None)
    assert (played(cluster, tmp_path).phase, record_of(cluster)) == ("Ready", {})
    assert cluster.machines["cp1"].text(f"{PKI}/etcd/ca.crt") == old

    declare(cluster, rotate=request)
    played(cluster, tmp_path)
    assert played(cluster, tmp_path).phase == "AwaitingApproval"
    assert record_of(cluster)["begun"][-1] == "trust"


def test_a_request_that_is_taken_away_too_late_is_finished(cluster, tmp_path):
    def command(access, _):
        return round_with(tmp_path)(access)

    declare(cluster, rotate={"encryptionKey": "first"}, approval="automatic")
    cluster = killed_after("drop", command, cluster, tmp_path)
    declare(cluster, rotate=None)
    assert (played(cluster, tmp_path).phase, record_of(cluster)) == ("Ready", {})
    assert None not in encryption_keys(cluster)


def test_a_rotation_of_the_command_line_is_left_to_it(cluster, tmp_path):
    cluster = killed_after("add", commands.ENCRYPTION_KEY, cluster, tmp_path)
    declare(cluster, rotate={"serviceAccountKey": "a"}, approval="automatic")
    status = played(cluster, tmp_path)
    assert (status.phase, record_of(cluster)["begun"][-1]) == ("Blocked", "add")
    assert "kubehop rotate encryption-key" in status.awaiting.what
