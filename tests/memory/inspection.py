"""What inspect.sh finds on a node."""

from kubehop.model import layout
from tests.memory.machine import KUBELET_CERTIFICATE, PKI

FILES = (
    *(f"{layout.MANIFESTS}/*", f"{layout.PATCHES}/*", layout.MARKER),
    *(layout.KUBELET_CONFIG, layout.KUBELET_FLAGS, layout.INSTANCE_CONFIG),
)


def describe(machine):
    """Yield the fields of each line."""
    for path in machine.glob(*FILES):
        yield "file", path, machine.files[path].modified, machine.text(path)
    for name, pem in machine.certificates().items():
        yield "certificate", name, pem
    if pem := machine.text(KUBELET_CERTIFICATE):
        yield "certificate", "kubelet-serving", pem
    for path in machine.glob(f"{PKI}/*ca.key"):
        yield "signer", path.removeprefix(f"{PKI}/").removesuffix(".key")
    for config, server in machine.servers.items():
        yield "server", config, server
    for pid, (name, process) in enumerate(machine.processes.items(), 100):
        version = "" if name in (layout.ETCD, layout.APISERVER) else f"v{process.version}"
        yield "process", name, pid, process.started, version, "\0".join([*process.argv, ""])
    yield "binary", "kubelet", "/usr/bin/kubelet", ""
    for name in ("kubeadm", "kubectl"):
        yield "binary", name, f"/usr/bin/{name}", machine.text(f"/usr/bin/{name}")
    for path in machine.glob(f"{layout.HOME}/bin/*"):
        yield "staged", path
    if machine.job and machine.job.pending:
        yield "job", machine.job.inputs["title"]
