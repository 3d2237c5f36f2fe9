"""A ConfigMap in a user's file is used whole, or what is not used is named."""

import pytest

from kubehop import yamlio
from kubehop.config.documents.migrate import migrate
from kubehop.config.documents.validate import read_config
from kubehop.config.settings import changes, overlay
from kubehop.errors import InputError

COREFILE = ".:53 {\n    whoami\n}\n"


def config_map(name="coredns", namespace="kube-system", data=None, **more):
    metadata = {"name": name, "namespace": namespace} | more.pop("metadata", {})
    data = {"Corefile": COREFILE} | (data or {})
    return yamlio.dump({"kind": "ConfigMap", "metadata": metadata, "data": data} | more)


@pytest.fixture
def objects(config_maps):
    loaded = [yamlio.load(text, "") for text in config_maps]
    return {f"configmap/{each['metadata']['name']}": each for each in loaded}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (config_map("node-local-dns"), "kube-system/node-local-dns is not kube-system/coredns"),
        (config_map(namespace="tenant"), "tenant/coredns is not kube-system/coredns"),
        (config_map(data={"extra.hosts": "192.0.2.7 db\n"}), "line 6: data.extra.hosts differs"),
        (config_map(data={"kubelet": "maxPods: 9"}), "data.kubelet differs"),
        (config_map(binaryData={"zone.key": "AAAA"}), "binaryData.zone.key differs"),
        (config_map(metadata={"labels": {"team": "dns"}}), "metadata.labels.team differs"),
        (config_map(immutable=True), "immutable differs"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_not_be_applied_is_refused_by_name(stored, text, named):
    with pytest.raises(InputError, match=named):
        overlay(stored, text, "dns.yaml")


@pytest.mark.parametrize("number", range(4))
def test_a_copy_under_another_name_is_not_the_clusters(config_maps, number):
    copy = yamlio.load(config_maps[number], "")
    copy["metadata"]["name"] += "-canary"
    with pytest.raises(InputError, match="-canary is not kube-system/"):
        read_config(yamlio.dump(copy), "copy.yaml")


def test_what_kubectl_printed_applies_with_a_changed_setting(stored, config_maps, objects):
    text = "---\n".join(config_maps).replace("healthzPort: 10248", "healthzPort: 10249")
    text = text.replace("component-config.hash: sha256:", "component-config.hash: sha256:0")
    new = overlay(stored, text, "all.yaml", objects)
    assert [change.label for change in changes(stored, new)] == ["kubelet.healthzPort"]


def test_a_changed_kubeconfig_of_kube_proxy_is_refused(stored, config_maps, objects):
    text = config_maps[2].replace("server: https://", "server: https://other.")
    with pytest.raises(InputError, match=r"data.kubeconfig.conf differs .* edit configmap kube-p"):
        overlay(stored, text, "proxy.yaml", objects)


def test_an_entry_that_the_cluster_has_already_passes(stored, objects):
    objects["configmap/coredns"]["data"]["extra.hosts"] = "192.0.2.7 db\n"
    text = config_map(data={"extra.hosts": "192.0.2.7 db\n"})
    assert overlay(stored, text, "dns.yaml", objects).corefile == COREFILE


def test_migrate_keeps_the_files_beside_a_corefile():
    text = config_map(data={"extra.hosts": "192.0.2.7 db\n"}, binaryData={"zone.key": "AAAA"})
    assert migrate(read_config(text, "dns.yaml")) == [yamlio.load(text, "") | {"apiVersion": "v1"}]
