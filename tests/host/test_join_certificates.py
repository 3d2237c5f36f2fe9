"""The real kubeadm signs for a kubelet, and certifies a joining node, with no API."""

import pytest
from cryptography import x509

from kubehop import yamlio
from kubehop.goals.join.blueprint import OWN_KUBECONFIGS, own_credentials
from kubehop.host.inspect import inspect
from kubehop.host.scripts import pack, script
from kubehop.kubeadm.kubelet_login import Signer
from kubehop.kubeadm.node_config import node_config
from kubehop.model.version import Version
from tests.host.real_node import host  # noqa: F401
from tests.plan.example import cluster, node_of
from tests.real_kubeadm import cluster_configuration

# ruff: noqa: F811

pytestmark = pytest.mark.real

PKI = "/etc/kubernetes/pki"
NODE = node_of(cluster("cp2"), "cp2")
FIRST_LIFE = f"""
rm -rf /etc/kubernetes; cat >/srv/config.yaml
for ca in ca etcd-ca front-proxy-ca sa; do "$1" init phase certs $ca --config /srv/config.yaml; done
echo stale >{PKI}/apiserver.crt
"""


@pytest.fixture(params=["1.23.6", "1.32.3"])
async def signer(request, host, binaries):
    version, kubeadm = Version.parse(request.param), str(binaries(request.param) / "kubeadm")
    config = node_config(cluster_configuration(request.param), NODE, version)
    await host.run(FIRST_LIFE, kubeadm, stdin=config.encode())
    return Signer(host, kubeadm, config)


async def test_a_kubelet_gets_a_certificate_of_the_clusters_ca(host, signer):
    pem = await signer.issue("w9")
    certificate = x509.load_pem_x509_certificate(pem)
    assert certificate.subject.rfc4514_string() == "CN=system:node:w9,O=system:nodes"
    authority = x509.load_pem_x509_certificate((await host.run(f"cat {PKI}/ca.crt")).stdout)
    certificate.verify_directly_issued_by(authority)
    assert b"PRIVATE KEY" in pem


async def test_a_joining_node_gets_all_of_its_own_credentials(host, signer):
    own = own_credentials(NODE, PKI)
    inputs = {
        "certify": script("kubeadm/join"),
        "kubeadm": signer.kubeadm,
        "config.yaml": signer.config,
        "pki-dir": PKI,
        "stale": "".join(f"{path}\n" for path in own),
        "servers": "".join(
            f"{name} kubernetes https://127.0.0.1:8443\n" for name in OWN_KUBECONFIGS
        ),
    }
    await host.run(f'{script()}\ncd "$(mktemp -d)" && unpack && sh certify', stdin=pack(inputs))
    await host.run('for file; do test -s "$file" || exit 1; done', *own)
    machine = await inspect(host, PKI)
    assert "cp2" in machine.certificates["etcd/peer"].names
    assert set(machine.servers.values()) == {"https://127.0.0.1:8443"}
    admin = yamlio.load((await host.run("cat /etc/kubernetes/admin.conf")).text, "admin.conf")
    assert len(admin["clusters"]) == 1
