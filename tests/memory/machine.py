"""One node: its files, and the processes that were started from them."""

import base64
import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from kubehop import yamlio
from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from kubehop.model.cluster.snapshot import parsed
from tests.memory import pki

PKI = "/etc/kubernetes/pki"
KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet.crt"
CERTIFICATE_OF = {
    layout.ETCD: "etcd/peer",
    layout.APISERVER: "apiserver",
    layout.CONTROLLER_MANAGER: "controller-manager.conf",
    layout.SCHEDULER: "scheduler.conf",
}


class File(NamedTuple):
    text: str
    modified: int


class Process(NamedTuple):
    pid: int
    argv: tuple[str, ...]
    version: str
    started: int
    config: str
    """The manifest or the kubelet's configuration, as it was at the start."""
    certificate: str
    """The one that it serves, if any."""
    expired: bool = False
    """Whether it has started with a certificate that had run out."""


def program(name, version):
    """Return the content of the file that stands for a binary."""
    return f"{name} v{version}\n"


def kubeconfig(pem, server):
    data = base64.b64encode(pem.encode()).decode()
    user = {"client-certificate-data": data, "client-key-data": ""}
    entries = {"clusters": [{"cluster": {"server": server}}], "users": [{"user": user}]}
    return yamlio.dump({"apiVersion": "v1", **entries})


@cache
def _user_in(kubeconfig):
    [entry] = yamlio.load(kubeconfig, "a kubeconfig")["users"]
    return entry["user"]


def certificate_path(name):
    """Return the file of `ca` or `etcd/peer`. Most kubeconfigs are reduced to their certificate."""
    return f"/etc/kubernetes/{name}" if name.endswith(".conf") else f"{PKI}/{name}.crt"


@dataclass
class Machine:
    name: str
    address: str
    clock: object
    kubelet_argv: tuple[str, ...]
    servers: dict[str, str]
    """The API server that each kubeconfig names."""
    files: dict[str, File] = field(default_factory=dict)
    processes: dict[str, Process] = field(default_factory=dict)
    loaded: dict[str, dict[str, str]] = field(default_factory=dict)
    """By process, the files as they were at its start."""
    images: set[str] = field(default_factory=set)
    tried: list = field(default_factory=list)
    """The image of each dry start, and the API server's process at that time."""
    last_pid: int = 100
    job: object = None
    """The last detached job."""
    counts: Counter = field(default_factory=Counter)
    """How often each process was started. `renew` counts the renewals of its certificates."""
    rolls_back: bool = False
    """Set it to have the next swap fail to come up."""
    reachable: bool = True
    containerd: str = "1.7.24"

    @property
    def control_plane(self):
        return layout.path_of(layout.APISERVER) in self.files

    @property
    def addresses(self):
        """Its Node's, and the one in the second network, where the control plane is advertised."""
        return self.address, (self.address or "").replace("10.77.", "10.78.")

    def text(self, path):
        return self.files[path].text if path in self.files else None

    def write(self, path, text):
        """Write a file, or remove it if `text` is None."""
        if text is None:
            self.files.pop(path, None)
        else:
            self.files[path] = File(text, self.clock.seconds)
            if path.endswith(".conf") and (server := re.search(r" server: (\S+)", text)):
                self.servers[path.rpartition("/")[2]] = server[1]

    def digest(self, path):
        if path not in self.files:
            return "absent"
        return hashlib.sha256(self.text(path).encode(errors="surrogateescape")).hexdigest()

    def glob(self, *patterns):
        """Return the paths that match. Unlike in a shell, `*` also matches a slash."""
        return sorted(p for p in self.files if any(fnmatchcase(p, each) for each in patterns))

    def version_of(self, path):
        assert path in self.files, f"{self.name} has no {path} to run"
        return re.fullmatch(r"\S+ v(\S+)\n", self.text(path))[1]

    def manifest(self, part):
        return parsed(self.text(layout.path_of(part)), part, "Pod")

    def certificates(self):
        """Return the PEM texts, by the names that inspect.sh gives them."""
        return {
            re.sub(r"^/etc/kubernetes/(pki/)?|\.crt$", "", path): self._pem(path)
            for path in self.glob(f"{PKI}/*.crt", "/etc/kubernetes/*.conf")
        }

    def set_certificate(self, name, pem):
        """Write a certificate. admin.conf and kubelet.conf are whole kubeconfigs."""
        if name in ("admin.conf", "kubelet.conf"):
            pem = kubeconfig(pem, self.servers[name])
        self.write(certificate_path(name), pem)

    def _pem(self, path):
        if (text := self.text(path)).startswith("-----"):
            return text
        if named := _user_in(text).get("client-certificate"):
            return self.text(named)
        return base64.b64decode(_user_in(text)["client-certificate-data"]).decode()

    def has_expired(self, name):
        certificates = self.certificates()
        chain = (certificates[name], certificates.get(signer_of(name), certificates[name]))
        return any(pki.read(each).expires < self.clock.now for each in chain)

    def power_off(self):
        self.processes.clear()
        self.reachable = False

    def start(self, name):
        """Start the kubelet or a static pod from the files as they are now."""
        self.counts[name] += 1
        self.loaded[name] = {path: file.text for path, file in self.files.items()}
        self.processes[name] = self._kubelet() if name == "kubelet" else self._static_pod(name)

    def _pid(self):
        self.last_pid += 1
        return self.last_pid

    def _static_pod(self, part):
        container = self.manifest(part)["spec"]["containers"][0]
        version = re.search(r":v?(\d+\.\d+\.\d+)", container["image"])[1]
        self.images.add(container["image"])
        served = self.text(certificate_path("apiserver")) if part == layout.APISERVER else ""
        manifest = self.text(layout.path_of(part))
        argv, expired = tuple(container["command"]), self.has_expired(CERTIFICATE_OF[part])
        return Process(self._pid(), argv, version, self.clock.seconds, manifest, served, expired)

    def _kubelet(self):
        if KUBELET_CERTIFICATE not in self.files:
            subject = f"{self.name}@{self.clock.seconds}"
            self.write(KUBELET_CERTIFICATE, pki.issue(subject, [self.name], self.clock.now))
        return Process(
            self._pid(),
            self.kubelet_argv,
            self.version_of(self.kubelet_argv[0]),
            self.clock.seconds,
            self.text(layout.KUBELET_CONFIG),
            self.text(KUBELET_CERTIFICATE),
            self.has_expired("kubelet.conf"),
        )
