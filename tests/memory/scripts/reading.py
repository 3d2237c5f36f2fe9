"""The scripts that read a node and change nothing."""

import time

from kubehop.model import layout
from tests.memory.machine import KUBELET_CERTIFICATE, PKI
from tests.memory.scripts.shell import encoded, handles, lines

FILES = (
    *(f"{layout.MANIFESTS}/*", f"{layout.PATCHES}/*", layout.MARKER, layout.RENEWAL),
    *(layout.KUBELET_CONFIG, layout.KUBELET_FLAGS, layout.INSTANCE_CONFIG),
    *(layout.ROTATION_FILE, layout.LINEAGE, layout.UPKEEP),
)


@handles("<inspect.sh>")
def inspect(shell, certificates_dir):
    return lines(
        " ".join([kind, *(f":{encoded(str(field))}" for field in fields)])
        for kind, *fields in describe(shell.machine)
    )


def describe(machine):
    """Yield the fields of each line."""
    yield "hostname", machine.name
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
    for name, process in machine.processes.items():
        version = "" if name in (layout.ETCD, layout.APISERVER) else f"v{process.version}"
        argv = "".join(f"{word}\0" for word in process.argv)
        yield "process", name, process.pid, process.started, version, argv
    for name in ("kubelet", "kubeadm", "kubectl"):
        if text := machine.text(f"/usr/bin/{name}"):
            yield "binary", name, f"/usr/bin/{name}", "" if name == "kubelet" else text
    for path in machine.glob(f"{layout.HOME}/bin/*"):
        yield "staged", path
    if machine.job and machine.job.pending:
        yield "job", machine.job.inputs["title"]


@handles("date +%s%N")
def date(shell):
    return str(time.time_ns())


@handles("<facts.sh>")
def facts(shell, *questions):
    """A node has cgroup v2, every socket and module, and one disk of 256 GiB, half free."""
    others = ("socket=", "name=", "module=")
    disks = (n for n, each in enumerate(questions) if not each.startswith(others))
    answers = (f"disk {n} 4096 {2**26} {2**25} {2**25} 1 /" for n in disks)
    named = ((n, shell.cluster.names.get(each[5:])) for n, each in enumerate(questions))
    addresses = (f"address {n} {address}" for n, address in named if address)
    return lines(["cgroup 0 2", "leftovers 0 0", *answers, *addresses])


@handles("<collect.sh>")
def collect(shell, verb, *paths):
    machine = shell.machine
    usual = ("/etc/kubernetes/*", "/var/lib/kubelet/*", f"{layout.PATCHES}/*", layout.MARKER)
    usual += (layout.LINEAGE, layout.ROTATION_FILE, f"{layout.ROTATION_KEYS}/*")
    named = (f"{path}*" if path.endswith("/") else path for path in paths)
    return lines(
        f"600 {machine.files[path].modified} 0 0 {encoded(path)} {encoded(machine.text(path))}"
        for path in machine.glob(*(usual if verb == "usual" else named))
    )


@handles('do digest "$path"; done')
def digests(shell, *paths):
    return lines(map(shell.machine.digest, paths))


@handles('echo "$(digest "$path") $(stat')
def digests_and_times(shell, *paths):
    machine = shell.machine
    times = (machine.files[path].modified if path in machine.files else 0 for path in paths)
    return lines(f"{machine.digest(path)} {t}" for path, t in zip(paths, times, strict=True))


@handles(f"{layout.HOME}/bin/* ")
def list_leftovers(shell):
    paths = shell.machine.glob(f"{layout.HOME}/bin/*", "/etc/kubernetes/tmp/*")
    return lines(sorted({path.rpartition("/")[0] for path in paths}))


@handles("\ncontainerd_settings")
def containerd_settings(shell):
    return 'root = "/var/lib/containerd"\n[plugins."io.containerd.grpc.v1.cri".registry]\n'


@handles("\nimages_held")
def held_images(shell, socket, *images):
    return lines(f"held {image}" for image in shell.machine.images)


@handles("\nfetch_manifest")
def ask_registry(shell, image, hosts_folder):
    """The registry has every image."""


@handles("<last_words.sh>")
def last_words(shell, *names):
    return lines(f"{name} {encoded('Error: unknown flag: --typo')}" for name in names)


@handles("<candidate.sh>")
def candidate(shell, *addresses):
    own = {address[:6]: address for address in shell.machine.addresses}
    return lines([shell.machine.name, *(own[address[:6]] for address in addresses)])


@handles(f"cat {layout.REMOVED}/node")
def name_of_retired(shell):
    return shell.machine.text(f"{layout.REMOVED}/node")


@handles('stat -L -c "%a %u:%g %n"')
def folder_modes(shell, *folders):
    return lines(f"755 0:0 {folder}" for folder in folders)
