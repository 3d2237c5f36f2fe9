import os

import pytest

from kubehop.lab.build.programs import programs_of
from kubehop.lab.shell import run
from tests.rotate.real_parts import Parts


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The certificates, keys and kubeconfigs of a node, as real kubeadm makes them."""
    folder, kubeadm = tmp_path_factory.mktemp("kubernetes"), programs_of("1.31.4") / "kubeadm"
    common = (f"--cert-dir={folder}/pki", "--kubernetes-version=1.31.4")
    common += ("--apiserver-advertise-address=10.0.0.1",)
    run(kubeadm, "init", "phase", "certs", "all", *common)
    run(kubeadm, "init", "phase", "kubeconfig", "all", *common, f"--kubeconfig-dir={folder}")
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {f"/etc/kubernetes/{path.relative_to(folder)}": path.read_text() for path in paths}


@pytest.fixture
def parts(files, binaries, node_root, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{binaries('1.32.3')}:{os.environ['PATH']}")
    with Parts(tmp_path, binaries("1.32.3"), node_root, files) as running:
        yield running
