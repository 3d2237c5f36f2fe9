"""--patches is read as kubeadm reads it, and what is left out is named."""

from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.cli.invocation import Invocation
from kubehop.cli.options.shared import Options
from tests.real_kubeadm import cluster_configuration, render

PLAN = "upgrade plan 1.32.3 --snapshot s.json --patches patches"

pytestmark = pytest.mark.usefixtures("kubehop")


def lay(*names):
    """Each patch sets the same annotation to its own path, so that the last one shows."""
    patches = {name: f"metadata: {{annotations: {{by: {name}}}}}\n" for name in names}
    for name, text in patches.items():
        Path("patches", name).parent.mkdir(parents=True, exist_ok=True)
        Path("patches", name).write_text(text)
    return patches


def read():
    return Invocation(Options(patches=Path("patches"))).patches


def test_subfolders_count():
    laid = lay("etcd.yaml", "prod/eu/kube-apiserver+merge.yaml")
    assert read() == {Path(name).name: text for name, text in laid.items()}


@pytest.mark.parametrize("names", [("a/etcd.yaml", "b/etcd.yaml"), ("a/etcd2.yaml", "etcd1.yaml")])
def test_an_order_that_only_the_folders_give_is_refused(kubehop, names):
    lay(*names)
    ran = kubehop(PLAN)
    assert ran.code == 2
    assert f"kubeadm applies patches/{names[0]} before patches/{names[1]}" in ran.err


def test_a_misnamed_patch_in_a_subfolder_is_an_error(kubehop):
    lay("prod/apiserver.yaml")
    assert "kubeadm would ignore patches/prod/apiserver.yaml" in kubehop(PLAN).err


def test_all_else_is_named(capsys):
    lay("etcd.yaml.bak", ".old/etcd.yaml", "README")
    Path("patches/loop").symlink_to(".")
    assert read() == {}
    said = capsys.readouterr().err
    for name in ("etcd.yaml.bak", ".old", "README", "loop"):
        assert f"patches/{name}: left out" in said


def test_an_empty_patch_is_named(capsys):
    lay("etcd.yaml")
    Path("patches/etcd.yaml").write_text("# To do\n")
    read()
    assert "patches/etcd.yaml: is empty" in capsys.readouterr().err


@pytest.mark.real
def test_kubeadm_makes_the_same_of_the_folder(binaries):
    laid = lay("a/etcd1.yaml", "etcd2.yaml", "z/deep/etcd3.yaml", "z/kube-scheduler.yaml")
    kubeadm, cluster = binaries("1.32.3") / "kubeadm", cluster_configuration("1.32.3")
    nested, flat = (render(kubeadm, "manifests", cluster, patches=each) for each in (laid, read()))
    assert flat == nested
    annotations = yamlio.load(nested["etcd.yaml"], "etcd")["metadata"]["annotations"]
    assert annotations["by"] == "z/deep/etcd3.yaml"
