"""What adoption stores, a real kubeadm renders."""

from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubehop import yamlio
from kubehop.diff.adopt.store import Place, adopt
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.diff.shapes.objects import PROBES
from tests.diff.hand_edits import edited, seeded
from tests.diff.recorded import CLUSTER, COMPONENTS, add_mount, api_object, main, read, with_flags
from tests.real_kubeadm import cluster_configuration, render

pytestmark = pytest.mark.real

NODES = {"cp1": "10.77.0.11", "cp2": "10.77.0.12"}
KUBELET = "kubeletconfiguration"


class Cluster:
    def __init__(self, binaries, version):
        self.kubeadm = binaries(version) / "kubeadm"
        self.config = cluster_configuration(version)
        self.kubelet = read(CLUSTER / "w1/config.yaml")

    def pods(self, node, config=None, patches=None):
        where = {"node": node, "address": NODES[node], "patches": patches}
        files = render(self.kubeadm, "manifests", config or self.config, **where)
        return {name: yamlio.load(files[f"{name}.yaml"], name) for name in COMPONENTS}

    def kubelet_file(self, kubelet, patches=None):
        files = render(self.kubeadm, "kubelet", self.config, kubelet, patches=patches)
        return yamlio.load(files["config.yaml"], "config.yaml")

    def adopt(self, base, live):
        edits = {
            node: {name: compare(base[node][name], pod) for name, pod in pods.items()}
            for node, pods in live.items()
        }
        return adopt(
            self.config,
            self.kubelet,
            edits=edits,
            live=live,
            identities={node: {node, address} for node, address in NODES.items()},
            patches={},
            kubelet_patches=True,
        )

    def assert_renders(self, adoption, live):
        """All that may still differ is what was named as unstorable."""
        for node in live:
            pods = self.pods(node, adoption.cluster_configuration, adoption.patches[node])
            left = {(n, e.path) for n in COMPONENTS for e in compare(pods[n], live[node][n])}
            assert left == {
                (each.target, each.edit.path)
                for each in adoption.placements
                if each.node == node and each.place is Place.UNSTORABLE
            }


@pytest.mark.parametrize("version", ["1.30.3", "1.34.3"])
def test_usual_edits_are_all_rendered_again(binaries, version):
    cluster = Cluster(binaries, version)
    base = {node: cluster.pods(node) for node in NODES}
    live = deepcopy(base)
    for node, pods in live.items():
        flags = {
            "--audit-log-path": "/var/log/audit/log",
            "--enable-admission-plugins": "NodeRestriction,AlwaysPullImages",
            "--bind-address": NODES[node],
        }
        pod = pods["kube-apiserver"] = with_flags(pods["kube-apiserver"], flags)
        add_mount(pod, "audit", "/var/log/audit")
        main(pod)["env"] = [{"name": "GOGC", "value": "50"}]
        main(pod)["resources"]["limits"] = {"memory": "2Gi"}
        pods["etcd"] = with_flags(pods["etcd"], {"--quota-backend-bytes": "4000000000"})
        pods["etcd"]["spec"]["containers"].append({"name": "backup", "image": "busybox:1.37"})
    adoption = cluster.adopt(base, live)
    assert {each.place for each in adoption.placements} == {Place.SHARED, Place.PATCH}
    cluster.assert_renders(adoption, live)


def with_open_metrics(pods, address="0.0.0.0"):
    host = f"[{address}]" if ":" in address else address
    flags = {
        "etcd": {"--listen-metrics-urls": f"http://{host}:2381"},
        "kube-controller-manager": {"--bind-address": address},
        "kube-scheduler": {"--bind-address": address},
    }
    return {name: with_flags(pod, flags.get(name, {})) for name, pod in pods.items()}


def probes_of(pod):
    return [main(pod)[probe]["httpGet"] for probe in PROBES if probe in main(pod)]


@pytest.mark.parametrize(
    ("version", "address"), [("1.23.6", "0.0.0.0"), ("1.31.4", "::"), ("1.34.3", "0.0.0.0")]
)
def test_open_metrics_addresses_are_rendered_again_with_their_probes(binaries, version, address):
    cluster = Cluster(binaries, version)
    base = {node: cluster.pods(node) for node in NODES}
    live = {node: with_open_metrics(pods, address) for node, pods in base.items()}
    adoption = cluster.adopt(base, live)
    assert [each.place for each in adoption.placements] == [Place.SHARED] * 6
    cluster.assert_renders(adoption, live)


def test_probes_that_were_edited_with_the_address_are_rendered_again(binaries):
    """The scheduler's follow the flag on both nodes, and the controller manager's on one."""
    cluster = Cluster(binaries, "1.32.3")
    base = {node: cluster.pods(node) for node in NODES}
    live = {node: with_open_metrics(pods) for node, pods in base.items()}
    schedulers = [pods["kube-scheduler"] for pods in live.values()]
    for pod in (*schedulers, live["cp1"]["kube-controller-manager"]):
        for probe in probes_of(pod):
            del probe["host"]
    main(live["cp2"]["etcd"])["livenessProbe"] = {"tcpSocket": {"port": 2381}}
    adoption = cluster.adopt(base, live)
    assert Place.UNSTORABLE not in {each.place for each in adoption.placements}
    assert not any(name.startswith("kube-scheduler") for name in adoption.patches["cp1"])
    cluster.assert_renders(adoption, live)


def test_stored_metrics_addresses_outlast_an_upgrade(binaries):
    old, new = Cluster(binaries, "1.33.4"), Cluster(binaries, "1.34.3")
    base = {"cp1": old.pods("cp1")}
    adoption = old.adopt(base, {"cp1": with_open_metrics(base["cp1"])})
    config = adoption.cluster_configuration | {"kubernetesVersion": "v1.34.3"}
    upgraded = new.pods("cp1", config, adoption.patches["cp1"])
    for name, wanted in with_open_metrics(new.pods("cp1")).items():
        assert compare(upgraded[name], wanted) == []


def test_kubeadm_keeps_the_metrics_address_in_kube_proxys_config_map(binaries):
    """So that ConfigMap is where the edit is stored already."""
    cluster = Cluster(binaries, "1.32.3")
    config = yamlio.load(api_object("cm-kube-proxy")["data"]["config.conf"], "config.conf")
    config["metricsBindAddress"] = "0.0.0.0:10249"
    files = render(cluster.kubeadm, "objects", cluster.config, config)
    assert "metricsBindAddress: 0.0.0.0:10249" in files["dry-run.txt"]


@pytest.mark.parametrize("version", ["1.30.3", "1.32.3", "1.34.3"])
def test_random_edits_are_rendered_again_or_named(binaries, version):
    cluster = Cluster(binaries, version)
    base = {node: cluster.pods(node) for node in NODES}

    @seeded(5, shrink=False)
    @given(st.data())
    def check(data):
        live = {node: {} for node in NODES}
        for name in COMPONENTS:
            first = live["cp1"][name] = data.draw(edited(base["cp1"][name], least=4))
            alike = apply_edits(base["cp2"][name], compare(base["cp1"][name], first))
            live["cp2"][name] = data.draw(edited(alike, least=0))
        cluster.assert_renders(cluster.adopt(base, live), live)

    check()


def test_kubelet_settings_are_rendered_again(binaries):
    cluster = Cluster(binaries, "1.32.3")
    stock = cluster.kubelet_file(cluster.kubelet)
    shared = stock | {"maxPods": 200, "rotateCertificates": False}
    files = {"cp1": shared, "cp2": shared | {"systemReserved": {"memory": "1Gi"}}}
    adoption = cluster.adopt(
        {node: {KUBELET: stock} for node in NODES},
        {node: {KUBELET: file} for node, file in files.items()},
    )
    assert adoption.kubelet_configuration["maxPods"] == 200
    for node, file in files.items():
        again = cluster.kubelet_file(adoption.kubelet_configuration, adoption.patches[node])
        assert compare(again, file) == []
