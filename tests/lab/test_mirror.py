import hashlib
import io
import tarfile
import threading

import httpx
import pytest

from kubehop.lab.build import mirror
from kubehop.lab.build.oci import ImageStore


@pytest.fixture
def registry(tmp_path):
    program = tmp_path / "program"
    program.write_text("content")
    store = ImageStore(tmp_path)
    layer = store.add_layer({"/bin/program": program}, {"/bin/alias": "program"})
    store.add_image("kube-proxy", "v1.31.4", [layer])
    store.add_image("coredns", mirror.ANY_TAG, [layer])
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


def test_only_an_image_built_for_any_tag_answers_for_any_tag(registry):
    assert registry.get("/coredns/coredns/manifests/v1.11.3").status_code == 200
    assert registry.get("/kube-proxy/manifests/v1.32.3").status_code == 404
