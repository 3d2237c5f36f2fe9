import hashlib
import io
import tarfile
import threading

import httpx
import pytest

from kubehop.errors import InputError
from kubehop.lab.build import mirror
from kubehop.lab.build.catalog import served_images
from kubehop.lab.build.oci import ImageStore
from kubehop.lab.spec import Spec


@pytest.fixture
def registry(tmp_path):
    program = tmp_path / "program"
    program.write_text("content")
    store = ImageStore(tmp_path)
    layer = store.add_layer({"/bin/program": program}, {"/bin/alias": "program"})
    store.add_image("registry.k8s.io/kube-proxy:v1.31.4", [layer])
    store.add_image("coredns", [layer])
    store.tag("coredns", "registry.k8s.io/coredns/coredns:v1.11.3")
    with mirror.server(tmp_path, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/v2"
        with httpx.Client(base_url=url, trust_env=False, verify=False) as client:
            yield client
        server.shutdown()


def test_an_image_can_be_pulled(registry):
    manifest = registry.get("/kube-proxy/manifests/v1.31.4?ns=registry.k8s.io")
    assert manifest.headers["Content-Type"] == mirror.MANIFEST_TYPE
    digest = manifest.json()["layers"][0]["digest"]
    layer = registry.get(f"/kube-proxy/blobs/{digest}").content
    assert digest == f"sha256:{hashlib.sha256(layer).hexdigest()}"
    with tarfile.open(fileobj=io.BytesIO(layer)) as tar:
        assert tar.extractfile("bin/alias").read() == b"content"


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("coredns/coredns/manifests/v1.11.3", 200),
        ("coredns/coredns/manifests/v1.11.3?ns=registry.k8s.io", 200),
        ("coredns/coredns/manifests/v1.11.3?ns=quay.io", 404),
        ("coredns/coredns/manifests/1.11.3", 404),
        ("coredns/manifests/v1.11.3", 404),
    ],
)
def test_an_image_answers_only_to_its_whole_name(registry, path, status):
    assert registry.get(path).status_code == status


def test_a_name_cannot_leave_the_store(tmp_path):
    with pytest.raises(InputError, match="not the name of an image"):
        ImageStore(tmp_path).tag("coredns", "example.org/../../../coredns:v1")


def names_of(program, **fields):
    served = served_images(Spec("1.31.4", **fields))
    return {name for name, its_program, _ in served if its_program == program}


@pytest.mark.real
def test_the_catalog_has_the_tags_that_kubeadm_names():
    assert names_of("coredns") == {
        "registry.k8s.io/coredns/coredns:v1.11.3",
        "k8s.gcr.io/coredns/coredns:v1.11.3",
    }
    etcd = {name.rpartition(":")[2] for name in names_of("etcd", upgrade_to=["1.32.3"])}
    assert etcd == {"3.5.15-0", "3.5.16-0", "3.5.32-0"}


@pytest.mark.real
def test_the_catalog_has_what_the_clusters_config_names():
    config = {"imageRepository": "example.org/k8s", "dns": {"imageTag": "v1.10.1"}}
    assert "example.org/k8s/coredns:v1.10.1" in names_of("coredns", cluster_config=config)
    assert "registry.k8s.io/etcd:3.5.21-0" in names_of("etcd", etcd_tag="3.5.21-0")
