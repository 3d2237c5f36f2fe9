"""A real etcd, API server and controller-manager on loopback, each with its own keys."""

import subprocess
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

from kubehop import yamlio
from kubehop.host.login.local_host import LocalHost
from kubehop.kube.client import connect
from kubehop.model import layout
from kubehop.steps.context import Run
from tests.loopback import daemon, free_ports, listening, node_program

HOST = LocalHost("cp1", None)


class Parts:
    """`files` are a node's, by path. A part that is started again ends first."""

    def __init__(self, folder, binaries, node_root, files):
        self.folder, self._binaries, self._node_root, self.files = (
            folder,
            binaries,
            node_root,
            files,
        )
        self._port, self._etcd_port, self._peer_port = free_ports(3)
        self._running, self._api_flags = {}, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self._running.values():
            running.close()

    def start_etcd(self, files):
        pki, url = self._laid("etcd", files) / "etcd", f"https://127.0.0.1:{self._etcd_port}"
        command = [
            *node_program(self._node_root, "etcd"),
            *(f"--data-dir={self.folder}/data", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
            f"--listen-peer-urls=http://127.0.0.1:{self._peer_port}",
            *(f"--cert-file={pki}/server.crt", f"--key-file={pki}/server.key"),
            *(f"--trusted-ca-file={pki}/ca.crt", "--client-cert-auth"),
        ]
        self._start("etcd", command, partial(listening, self._etcd_port))

    def start_api(self, files, *more):
        pki = self._laid("api", files)
        named = {
            "etcd-cafile": "etcd/ca.crt",
            "etcd-certfile": "apiserver-etcd-client.crt",
            "etcd-keyfile": "apiserver-etcd-client.key",
            "tls-cert-file": "apiserver.crt",
            "tls-private-key-file": "apiserver.key",
            "client-ca-file": "ca.crt",
            "requestheader-client-ca-file": "front-proxy-ca.crt",
            "service-account-key-file": "sa.pub",
            "service-account-signing-key-file": "sa.key",
        }
        self._api_flags = [
            *(f"--{flag}={pki}/{name}" for flag, name in named.items()),
            f"--etcd-servers=https://127.0.0.1:{self._etcd_port}",
            *("--bind-address=127.0.0.1", f"--secure-port={self._port}"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--service-account-issuer=https://kubernetes", "--authorization-mode=RBAC"),
            *("--service-cluster-ip-range=10.96.0.0/24", "--anonymous-auth=false", *more),
        ]
        admin = self.kubeconfig(files)

        def is_ready():
            return listening(self._port) and not self.refusal(admin, "/readyz")

        self._start("api", [self._binaries / layout.APISERVER, *self._api_flags], is_ready)

    def start_controllers(self, files, signer="ca.crt"):
        pki = self._laid("controllers", files)
        command = [
            *(self._binaries / layout.CONTROLLER_MANAGER, f"--kubeconfig={self.kubeconfig(files)}"),
            *("--secure-port=0", "--leader-elect=false", f"--root-ca-file={pki}/ca.crt"),
            "--controllers=serviceaccount,serviceaccount-token,root-ca-cert-publisher,csrsigning",
            f"--service-account-private-key-file={pki}/sa.key",
            f"--cluster-signing-cert-file={pki}/{signer}",
            f"--cluster-signing-key-file={pki}/ca.key",
        ]
        self._start("controllers", command, lambda: True)

    def kubeconfig(self, trusting, holding=None, **user):
        """Write one with the CAs of one node's files, and the administrator of another's."""
        config, theirs = (
            yamlio.load(each["/etc/kubernetes/super-admin.conf"], "a kubeconfig")
            for each in (trusting, holding or trusting)
        )
        way = {"server": f"https://127.0.0.1:{self._port}", "tls-server-name": "kubernetes"}
        config["clusters"][0]["cluster"] |= way
        config["users"][0]["user"] = user or theirs["users"][0]["user"]
        path = self.folder / f"{len(list(self.folder.glob('*.conf')))}.conf"
        path.write_text(yamlio.dump(config))
        return path

    def connect(self, files):
        return connect(self.kubeconfig(files), None)

    def refusal(self, kubeconfig, path="/api"):
        """Return what kubectl says of a request that fails."""
        options = (f"--kubeconfig={kubeconfig}", "--cache-dir=", "--request-timeout=10s")
        command = [self._binaries / "kubectl", *options, "get", "--raw", path]
        return subprocess.run(command, capture_output=True, text=True).stderr

    def run_with(self, api):
        """Return as much of a `Run` as the tasks need that change no node."""
        container = {"name": layout.APISERVER, "command": [layout.APISERVER, *self._api_flags]}
        manifest = {"kind": "Pod", "spec": {"containers": [container]}}
        node = SimpleNamespace(document={layout.APISERVER: manifest}.get, name="cp1")
        access = SimpleNamespace(api=api, host=lambda _: HOST, working=lambda *_: None)
        run = SimpleNamespace(access=access, control_planes=[node])
        run.wait = partial(Run.wait, run)
        return run

    def _laid(self, name, files):
        if name in self._running:
            self._running[name].close()
        for path, text in files.items():
            own = self.folder / name / path.removeprefix("/etc/kubernetes/")
            own.parent.mkdir(parents=True, exist_ok=True)
            own.write_text(text)
        return self.folder / name / "pki"

    def _start(self, name, command, ready):
        self._running[name] = ExitStack()
        self._running[name].enter_context(daemon(command, self.folder / f"{name}.log", ready))
