import pytest

from kubehop import yamlio
from kubehop.diff.files import compare_files
from kubehop.errors import InputError
from tests.diff.recorded import CLUSTER

POD = (CLUSTER / "cp1/kube-apiserver.yaml").read_text()
FLAGS = (CLUSTER / "w1/kubeadm-flags.env").read_text()
CONFIG_MAP = (CLUSTER / "api/cm-kubeadm-config.yaml").read_text()
PROXY = (CLUSTER / "api/cm-kube-proxy.yaml").read_text()
V1BETA3 = """\
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration:
  kubeletExtraArgs: {v: "2"}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
apiServer:
  certSANs: [a, b]
  extraArgs: {profiling: "false", v: "3"}
"""
V1BETA4 = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: kubernetes
apiServer:
  certSANs: [b, a]
  extraArgs: [{name: v, value: "3"}, {name: profiling, value: "false"}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration:
  kubeletExtraArgs: [{name: v, value: "2"}]
"""


@pytest.fixture
def diff(tmp_path):
    def run(old, new, encoding="utf-8"):
        (tmp_path / "a").write_text(old)
        (tmp_path / "b").write_bytes(new.encode(encoding))
        return {
            (each.kind, difference.label): (difference.old, difference.new)
            for each in compare_files(tmp_path / "a", tmp_path / "b")
            for difference in each.differences
        }

    return run


def test_two_nodes_differ_in_their_addresses(diff):
    found = diff(POD, (CLUSTER / "cp2/kube-apiserver.yaml").read_text())
    assert found["Pod", "--advertise-address"] == ("10.77.0.11", "10.77.0.12")
    assert all(new == old.replace("0.11", "0.12") for old, new in found.values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [POD, FLAGS, V1BETA3], ids=["pod", "flags", "config"])
def test_byte_order_marks_line_endings_and_comments_are_no_difference(diff, text, encoding):
    assert diff(text, f"# a note\n{text}".replace("\n", "\r\n"), encoding) == {}


def test_configs_are_compared_across_api_versions_and_document_order(diff):
    assert diff(V1BETA3, V1BETA4) == {}
    assert diff(V1BETA3, V1BETA4.replace('"3"', '"4"')) == {
        ("ClusterConfiguration", "apiServer.extraArgs.v"): ("3", "4")
    }


def test_a_document_in_only_one_file_shows(diff):
    kubelet = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
    found = diff(V1BETA4, f"{V1BETA4}{kubelet}maxPods: 9\n")
    assert found["KubeletConfiguration", "maxPods"] == (None, 9)
    found = diff(V1BETA3, V1BETA3.partition("---")[2])
    assert found["InitConfiguration", "nodeRegistration.kubeletExtraArgs.v"] == ("2", None)


def test_a_config_map_is_unwrapped(diff):
    found = diff(CONFIG_MAP, V1BETA4)
    assert found["ClusterConfiguration", "kubernetesVersion"] == ("v1.31.4", None)


def test_the_rest_of_a_config_map_is_compared_too(diff):
    found = diff(PROXY, PROXY.replace("server: https://", "server: https://other."))
    assert list(found) == [("ConfigMap kube-proxy", "kubeconfig.conf")]
    assert diff(PROXY, f"{PROXY}binaryData: {{key: AAAA}}\n") == {
        ("ConfigMap kube-proxy", "binaryData.key"): (None, "AAAA")
    }
    found = diff(PROXY, PROXY.replace("namespace: kube-system", "namespace: tenant"))
    assert list(found.values()) == [("kube-system", "tenant")]


def test_against_a_bare_config_only_added_entries_show(diff):
    bare = yamlio.load(PROXY, "")["data"]["config.conf"]
    assert diff(bare, PROXY) == {}
    found = diff(bare, PROXY.replace("data:\n", "data:\n  notes: ours\n", 1))
    assert found == {("ConfigMap kube-proxy", "notes"): (None, "ours")}


def test_corefiles_are_compared_in_their_config_maps(diff):
    old = (CLUSTER / "api/cm-coredns.yaml").read_text()
    new = old.replace("data:\n", "data:\n  extra.hosts: db\n", 1).replace("cache 30", "cache 9")
    assert {label for _, label in diff(old, new)} == {"Corefile", "extra.hosts"}


def test_kubelet_flags(diff):
    found = diff(FLAGS, FLAGS.replace('="', '="--node-ip 10.77.0.21 '))
    assert found == {("KubeletFlags", "--node-ip"): (None, "10.77.0.21")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: Pod\nspec:\n\tbad: 1\n", "b, line 3: found character that cannot start"),
        ("kind: Pod\nspec: {}\nspec: {}\n", "b, line 3: duplicate key 'spec'"),
        (CONFIG_MAP.replace("    dns:", "    etcd: {}\n    dns:"), "b, line 15: duplicate key"),
        ("apiVersion: v1\nkind: Secret\n", "b, line 2: cannot compare the kind 'Secret'"),
        ("kind: Pod\n---\nkind: Pod\n", "b, line 3: a second Pod"),
        ("kind: Pod\nspec: {containers: 3}\n", "b, the Pod at line 1: spec.containers: expected a"),
        (POD.replace("--secure-port=6443", "6443"), "b, the Pod at line 2: .* in quotes"),
        (V1BETA4.replace('"3"', "3"), "b, the ClusterConfiguration at line 2: .* in quotes"),
        (V1BETA4.replace("v1beta4", "v9"), "b, the ClusterConfiguration at line 2: .*v9"),
        ("# notes\n\njust words\n", "b, line 3: this document has no kind"),
        (f"{V1BETA4}---\n---\nmaxPods: 9\n", "b, line 14: this document has no kind"),
        ("kind: Pod\nspec: \x00\n", "b, line 2: there is a NUL byte"),
        ("# nothing\n", "b is empty"),
        ('\nKUBELET_KUBEADM_ARGS="--v=2\n', "b, line 2: the quotes"),
        (FLAGS, "a holds Pod, but .*b holds KubeletFlags"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_input_names_file_line_and_cause(diff, text, message):
    with pytest.raises(InputError, match=f"/{message}"):
        diff(POD, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent: No such file"):
        compare_files(tmp_path / "absent", CLUSTER / "cp1/etcd.yaml")
