"""The encryption key, the service-account key and the endpoint, on a cluster in memory."""

import pytest

from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.model import layout
from tests.goals import commands
from tests.memory import kubeadm
from tests.memory.machine import PKI
from tests.memory.secured import build, servers
from tests.rotate.runs import ONE, THREE, after, assert_sound, record_of, run


def on_each_server(cluster, question):
    return [question(cluster.machines[name]) for name in cluster.serving()]


def test_encryption_is_turned_on_and_then_rotated(tmp_path):
    cluster, keys = build.cluster(*THREE), [None]
    for is_first in (True, False):
        said = run(commands.ENCRYPTION_KEY, cluster, tmp_path)
        assert ("turn encryption on" in said) == is_first
        [key] = set(servers.sealed(cluster).values())
        assert key not in keys
        assert on_each_server(cluster, servers.encryption_keys) == [[key]] * 3
        keys.append(key)
    stored = kubeadm.stored_document(cluster, "kubeadm-config")["apiServer"]["extraArgs"]
    assert stored == [
        {"name": "encryption-provider-config", "value": f"{PKI}/encryption-config.yaml"}
    ]
    assert cluster.machines["w1"].counts == {}
    assert_sound(cluster)


def test_no_key_is_dropped_that_etcd_still_needs(tmp_path):
    cluster = build.cluster(*ONE)
    cluster.secured.unserved["not-served"] = None
    with pytest.raises(KubehopError, match=r"still holds secrets .* identity"):
        run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert "rewrite" not in record_of(cluster)["finished"]


def test_tokens_are_replaced_and_no_pod_restarts(tmp_path):
    cluster = build.cluster(*THREE)
    [old], pods = set(on_each_server(cluster, servers.signing_key)), set(cluster.secured.tokens)
    run(commands.TOKEN_KEY, cluster, tmp_path, soft_taint=False)  # So none moves for a budget.
    [new] = set(on_each_server(cluster, servers.signing_key))
    assert (new != old, on_each_server(cluster, servers.token_keys)) == (True, [[new]] * 3)
    assert cluster.secured.tokens.keys() == pods
    assert [each.counts["kubelet"] for each in cluster.machines.values()] == [0, 0, 0, 1]
    assert_sound(cluster)


def test_a_client_with_a_stale_token_keeps_the_old_key_until_that_is_waived(tmp_path):
    cluster = build.cluster(*ONE)
    cluster.secured.stale_requests = 1
    with pytest.raises(PausedError, match=r"stale-token.*--waive OldTokenInUse"):
        run(commands.TOKEN_KEY, cluster, tmp_path)
    assert len(servers.token_keys(cluster.machines["cp1"])) == 2
    run(commands.waiving(commands.TOKEN_KEY, "OldTokenInUse"), cluster, tmp_path)
    assert len(servers.token_keys(cluster.machines["cp1"])) == 1


def test_a_token_secret_in_use_blocks_before_any_change(tmp_path):
    cluster = build.cluster(*ONE)
    build.use_token_secret(cluster)
    with pytest.raises(RefusedError, match=r"\[OldTokenInUse\] kube-system/legacy"):
        run(commands.TOKEN_KEY, cluster, tmp_path)
    assert cluster.changes == []


def test_waiving_a_token_secret_does_not_take_the_pods_time_away(tmp_path):
    cluster = build.cluster(*ONE)
    build.use_token_secret(cluster)
    said = run(commands.waiving(commands.TOKEN_KEY, "OldTokenInUse"), cluster, tmp_path)
    assert "giving clients a minute" in said


def assert_moved(cluster):
    new = f"{build.NEW_NAME}:6443"
    for machine in cluster.machines.values():
        for name, server in machine.servers.items():
            is_local = name in ("controller-manager.conf", "scheduler.conf")
            assert server == f"https://{f'{machine.addresses[1]}:6443' if is_local else new}"
        assert new in machine.loaded["kubelet"][layout.KUBELET_CONF]
    for name, entry in (("cluster-info", "kubeconfig"), ("kube-proxy", "kubeconfig.conf")):
        assert f"server: https://{new}\n" in cluster.api.get("configmaps", name)["data"][entry]
    assert kubeadm.stored_document(cluster, "kubeadm-config")["controlPlaneEndpoint"] == new
    assert_sound(cluster)


def test_the_endpoint_moves_once(tmp_path):
    cluster = build.cluster(*THREE)
    run(commands.ENDPOINT, cluster, tmp_path)
    assert_moved(cluster)
    assert kubeadm.stored_document(cluster, "kubeadm-config")["apiServer"] == {
        "certSANs": ["10.77.0.1"]
    }
    cluster.changes.clear()
    run(commands.ENDPOINT, cluster, tmp_path)
    assert cluster.changes == []


def test_an_endpoint_that_was_only_stored_by_hand_moves(tmp_path):
    cluster = build.cluster(*ONE)
    data, name = cluster.api.get("configmaps", "kubeadm-config")["data"], "ClusterConfiguration"
    data[name] = data[name].replace(build.ENDPOINT, f"{build.NEW_NAME}:6443")
    run(commands.ENDPOINT, cluster, tmp_path)
    assert_moved(cluster)


def test_a_cluster_gets_its_first_endpoint(tmp_path):
    cluster = build.cluster(*ONE)

    def direct(text):
        text = text.replace(f"controlPlaneEndpoint: {build.ENDPOINT}\n", "")
        return text.replace(build.ENDPOINT, "10.78.0.11:6443")

    for machine in cluster.machines.values():
        for path in machine.glob("/etc/kubernetes/*.conf"):
            machine.write(path, direct(machine.text(path)))
        machine.start("kubelet")
    for each in cluster.api.objects["configmaps"].values():
        each["data"] = {name: direct(text) for name, text in each["data"].items()}
    run(commands.ENDPOINT, cluster, tmp_path)
    assert_moved(cluster)


def test_an_address_that_goes_away_stops_the_switch_before_any_node_moves(tmp_path):
    cluster = after("name", commands.ENDPOINT)
    cluster.names.clear()
    with pytest.raises(KubehopError, match=r"\[EndpointUnreachable\] cp1, w1"):
        run(commands.ENDPOINT, cluster, tmp_path)
    assert cluster.machines["w1"].counts == {}
