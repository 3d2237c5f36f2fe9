"""A real kube-apiserver and etcd on loopback, with no controllers and no kubelets.

Import `real_api` and `api` into a test module or a conftest, and mark the tests `real`.
"""

import base64
import secrets
import ssl
from contextlib import ExitStack

import httpx
import pytest

from kubehop import yamlio
from kubehop.kube.client import connect
from tests.loopback import daemon, free_ports, listening, node_program, self_signed


class RealApi:
    """`kubeconfig` is an administrator's. `admin_token` is one too; `plain_token` has no rights."""

    def __init__(self, folder, binary, port, etcd_port):
        self.folder, self.server = folder, f"https://127.0.0.1:{port}"
        self.admin_token, self.plain_token = secrets.token_hex(), secrets.token_hex()
        self.authority, serving_key = self_signed(folder, "kubernetes")
        self.certificate, self.key = self_signed(folder, "admin", "system:masters")
        tokens = f"{self.admin_token},robot,1,system:masters\n{self.plain_token},nobody,2\n"
        (folder / "tokens.csv").write_text(tokens)
        flags = {
            "etcd-servers": f"http://127.0.0.1:{etcd_port}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "tls-cert-file": self.authority,
            "tls-private-key-file": serving_key,
            "client-ca-file": self.certificate,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "service-account-issuer": self.server,
            "service-account-key-file": serving_key,
            "service-account-signing-key-file": serving_key,
            "service-cluster-ip-range": "10.96.0.0/24",
            "disable-admission-plugins": "ServiceAccount",  # No controller creates the accounts.
        }
        self._command = [binary, *(f"--{name}={value}" for name, value in flags.items())]
        self._running = ExitStack()
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig")

    def start(self):
        self._running.enter_context(daemon(self._command, self.folder / "api.log", self._ready))

    def stop(self):
        self._running.close()

    def write_kubeconfig(self, path, user=None, cluster=None):
        """`user` replaces the administrator; `cluster` is laid over the cluster's fields."""
        admin = {
            "client-certificate-data": embedded(self.certificate),
            "client-key-data": embedded(self.key),
        }
        usual = {"server": self.server, "certificate-authority-data": embedded(self.authority)}
        return write_kubeconfig(path, usual | (cluster or {}), user or admin)

    def _ready(self):
        trust = ssl.create_default_context(cafile=self.authority)
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        login = {"Authorization": f"Bearer {self.admin_token}"}
        try:
            with httpx.Client(verify=trust, headers=login, trust_env=False) as client:
                paths = ("/readyz", "/api/v1/namespaces/default")
                return all(client.get(self.server + path).is_success for path in paths)
        except httpx.TransportError:
            return False


def embedded(file):
    return base64.b64encode(file.read_bytes()).decode()


def write_kubeconfig(path, cluster, user):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(yamlio.dump(config))
    return path


@pytest.fixture(scope="session")
def real_api(binaries, node_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    port, etcd_port, peer_port = free_ports(3)
    etcd = [
        *node_program(node_root, "etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls=http://127.0.0.1:{etcd_port}",
        f"--advertise-client-urls=http://127.0.0.1:{etcd_port}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
        "--unsafe-no-fsync",
    ]
    server = RealApi(folder, binaries("1.32.3") / "kube-apiserver", port, etcd_port)
    with daemon(etcd, folder / "etcd.log", lambda: listening(etcd_port)):
        server.start()
        yield server
        server.stop()


@pytest.fixture
async def api(real_api):
    async with connect(real_api.kubeconfig, None) as client:
        yield client
