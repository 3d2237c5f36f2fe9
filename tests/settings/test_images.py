"""New images are on the nodes before a change of settings stops anything."""

import pytest

from kubehop.model import layout
from tests.settings.bench import NODES

pytestmark = pytest.mark.real

MIRROR = "mirror.example.invalid"
SET = f"set imageRepository={MIRROR}"


def test_every_node_pulls_first_by_the_new_config(bench, config):
    assert "First pull the new images" in config(SET)
    pulled = {
        node: {i.split("/")[1].split(":")[0] for i in images} for node, images, *_ in bench.pulls
    }
    addons = {"coredns", "kube-proxy"}
    assert pulled == {n: addons | {*layout.STATIC_PODS} if "cp" in n else addons for n in NODES}
    for *_, kubeadm_config, steps_before in bench.pulls:
        assert f"imageRepository: {MIRROR}" in kubeadm_config
        assert steps_before == 0


@pytest.mark.parametrize("registry", ["dead_registry", "empty_registry"])
@pytest.mark.parametrize("key", ["imageRepository", "dns.imageRepository"])
def test_nothing_changes_if_they_cannot_be_pulled(bench, config, registry, key):
    before = bench.now
    setattr(bench, registry, MIRROR)
    assert "--waive ImagePull" in config(f"set {key}={MIRROR}", exits=3)
    assert bench.now == before
    config(f"set {key}={MIRROR} --waive ImagePull")
    assert bench.image(layout.COREDNS).startswith(MIRROR)


def test_a_rollback_pulls_too(bench, config):
    config(SET)
    before, bench.dead_registry = bench.now, "registry.k8s.io"
    assert "cannot be pulled" in config("rollback", exits=3)
    assert bench.now == before


def test_a_flag_needs_no_registry(bench, config):
    bench.dead_registry = bench.empty_registry = "registry.k8s.io"
    config("set scheduler.extraArgs.v=4")
    assert (bench.flag(layout.SCHEDULER, "--v"), bench.pulls) == (["4", "4"], [])
