import json

import pytest

from kubehop import yamlio
from kubehop.diff.adopt.store import Place, adopt
from kubehop.diff.compare import compare
from kubehop.model.layout import PATCHES
from tests.diff.recorded import CLUSTER, add_mount, main, read, with_flags
from tests.real_kubeadm import cluster_configuration

API, KUBELET = "kube-apiserver", "kubeletconfiguration"
SCHEDULER, METRICS = "kube-scheduler", "--listen-metrics-urls"
NODES = {"cp1": "10.77.0.11", "cp2": "10.77.0.12"}


def stock(node, target):
    return read(CLUSTER / ("w1/config.yaml" if target == KUBELET else f"{node}/{target}.yaml"))


def adopted(edit, target=API, version="1.31.4", patches=None, kubelet_patches=True):
    """`edit(node, document)` gives the node's live file."""
    live = {node: edit(node, stock(node, target)) for node in NODES}
    return adopt(
        cluster_configuration(version),
        stock("cp1", KUBELET),
        edits={node: {target: compare(stock(node, target), live[node])} for node in NODES},
        live={node: {target: live[node]} for node in NODES},
        identities={node: {node, address} for node, address in NODES.items()},
        patches=patches or {},
        kubelet_patches=kubelet_patches,
    )


def everywhere(flags):
    return lambda _, pod: with_flags(pod, flags)


def on_cp1(flags):
    return lambda node, pod: with_flags(pod, flags if node == "cp1" else {})


def places(adoption):
    return {each.place for each in adoption.placements}


def appended(adoption, node):
    steps = json.loads(adoption.patches[node][f"{API}-kubehop+json.json"])
    return [step["value"] for step in steps if step["op"] == "add"]


@pytest.mark.parametrize(
    ("version", "stored"), [("1.30.3", {"v": "2"}), ("1.31.4", [{"name": "v", "value": "2"}])]
)
def test_a_flag_on_every_node_is_shared_in_the_configs_own_api_version(version, stored):
    adoption = adopted(everywhere({"--v": "2"}), version=version)
    wanted = cluster_configuration(version) | {"apiServer": {"extraArgs": stored}}
    assert adoption.cluster_configuration == wanted
    assert adoption.patches == {"cp1": {}, "cp2": {}}


def test_a_flag_on_one_node_becomes_its_patch():
    adoption = adopted(on_cp1({"--v": "2"}))
    assert adoption.cluster_configuration == cluster_configuration("1.31.4")
    assert (appended(adoption, "cp1"), adoption.patches["cp2"]) == (["--v=2"], {})


@pytest.mark.parametrize(
    ("value", "place"),
    [
        ("https://10.77.0.11:8443", Place.PATCH),
        ("CP1.example", Place.PATCH),
        ("https://10.77.0.110", Place.SHARED),
    ],
)
def test_one_nodes_address_is_never_shared(value, place):
    assert places(adopted(everywhere({"--oidc-issuer-url": value}))) == {place}


def test_a_flag_is_not_shared_without_the_mount_that_holds_its_file():
    def edit(node, pod):
        add_mount(pod, "audit", "/srv/audit", subPath="logs")
        return with_flags(pod, {"--audit-log-path": "/srv/audit/log"})

    assert places(adopted(edit)) == {Place.PATCH}


def test_a_second_adoption_adds_to_the_first():
    first = adopted(on_cp1({"--v": "2"}))
    second = adopted(on_cp1({"--profiling": "false"}), patches=first.patches)
    assert appended(second, "cp1") == ["--v=2", "--profiling=false"]


def test_an_open_metrics_address_is_shared_and_a_rerun_writes_its_patch_once():
    edit = everywhere({"--bind-address": "0.0.0.0"})
    first = adopted(edit, SCHEDULER)
    assert places(first) == {Place.SHARED}
    assert first.placements[0].files == (f"{PATCHES}/{SCHEDULER}-kubehop+strategic.yaml",)
    assert adopted(edit, SCHEDULER, patches=first.patches) == first


def test_the_files_that_a_joining_node_needs_are_named():
    def edit(node, pod):
        add_mount(pod, "policy", "/policy")
        pod["spec"]["volumes"][-1]["hostPath"] = {"path": "/srv/policy", "type": "Directory"}
        flags = {
            "--audit-policy-file": "/policy/audit.yaml",
            "--audit-log-path": "/policy/log",
            "--kubelet-certificate-authority": "/etc/kubernetes/pki/ca.crt",
            "--oidc-ca-file": "/etc/kubernetes/pki/oidc.crt" if node == "cp1" else None,
        }
        return with_flags(pod, flags)

    assert {each.edit.label: each.files for each in adopted(edit).placements if each.files} == {
        "--audit-policy-file": ("/srv/policy/audit.yaml",),
        "--oidc-ca-file": ("/etc/kubernetes/pki/oidc.crt", f"{PATCHES}/{API}-kubehop+json.json"),
        "volume policy": ("/srv/policy",),
    }


def test_a_file_that_the_kubelet_reads_is_named():
    adoption = adopted(lambda _, config: config | {"resolvConf": "/etc/own.conf"}, KUBELET)
    assert {each.files for each in adoption.placements} == {("/etc/own.conf",)}


def pinned(_, pod):
    main(pod)["image"] = "registry.k8s.io/kube-apiserver:v1.31.9"
    return pod


@pytest.mark.parametrize(
    ("edit", "target", "reason"),
    [
        (everywhere({"--allow-privileged": None}), API, "cannot remove a flag"),
        (on_cp1({"--secure-port": "443"}), API, "cannot change one"),
        (on_cp1({"--bind-address": "0.0.0.0"}), SCHEDULER, "if all control-plane nodes have one"),
        (everywhere({METRICS: "http://0.0.0.0:9000"}), "etcd", "the port or the scheme"),
        (everywhere({METRICS: "http://[:2381"}), "etcd", "the port or the scheme"),
        (pinned, API, "keep this image"),
    ],
)
def test_what_kubeadm_cannot_store_is_named_and_nothing_is_written(edit, target, reason):
    adoption = adopted(edit, target)
    assert places(adoption) == {Place.UNSTORABLE}
    assert reason in adoption.placements[0].reason
    assert adoption.cluster_configuration == cluster_configuration("1.31.4")
    assert adoption.patches == {"cp1": {}, "cp2": {}}


def test_a_users_patch_that_would_win_is_named():
    def edit(_, pod):
        main(pod)["resources"]["requests"]["cpu"] = "1"
        return pod

    theirs = {f"{API}0.yaml": "spec: {containers: [{resources: {requests: {cpu: 250m}}}]}"}
    adoption = adopted(edit, patches={"cp1": theirs})
    assert [each.place for each in adoption.placements] == [Place.UNSTORABLE, Place.PATCH]
    assert f"{API}0.yaml" in adoption.placements[0].reason
    assert adoption.patches["cp1"] == theirs


def test_kubelet_settings_are_shared_or_patched_where_kubeadm_can():
    def edit(node, config):
        return config | {"maxPods": 200} | ({"podPidsLimit": 9} if node == "cp2" else {})

    adoption = adopted(edit, KUBELET)
    assert adoption.kubelet_configuration == stock("cp1", KUBELET) | {"maxPods": 200}
    (patch,) = adoption.patches["cp2"].values()
    assert yamlio.load(patch, "patch") == {"podPidsLimit": 9}
    assert places(adopted(edit, KUBELET, kubelet_patches=False)) == {Place.SHARED, Place.UNSTORABLE}
