from pathlib import Path

import pytest

from kubehop.config.convert import convert
from kubehop.config.documents.validate import read_config
from kubehop.config.settings import Settings

RECORDED = Path(__file__).parents[1] / "recorded" / "cluster-1.31.4" / "api"


@pytest.fixture(scope="session")
def config_maps():
    """The four ConfigMaps of a real cluster, as kubectl prints them."""
    names = ("kubeadm-config", "kubelet-config", "kube-proxy", "coredns")
    return [(RECORDED / f"cm-{name}.yaml").read_text() for name in names]


@pytest.fixture
def stored(config_maps):
    cluster, kubelet, proxy, coredns = read_config("---\n".join(config_maps), "the recording")
    return Settings(cluster, kubelet, proxy, coredns["data"]["Corefile"])


@pytest.fixture
def stored_v1beta3(stored):
    return Settings(convert(stored.cluster, "v1beta3"), stored.kubelet, None, None)
