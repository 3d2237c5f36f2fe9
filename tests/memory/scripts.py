"""kubehop's node scripts, at the level of their arguments, input and output.

The tests of tests/host and tests/cluster run the scripts themselves.
"""

import base64
import json
import time
from functools import cache
from importlib.resources import files
from pathlib import Path

from kubehop.host.scripts import pack, unpack
from kubehop.host.transport import Result
from kubehop.model import layout
from tests.memory import etcd, inspection
from tests.memory.jobs import job_for
from tests.memory.renders import render

METRICS = Path(__file__).parents[1] / "recorded" / "metrics-1.31.4.txt"
NO_ANSWER = Result(1, b"", "The connection to the server was refused")
TEMPORARY_FAILURE = Result(75, b"", "")
HANDLERS = {}


def handles(mark):
    """Register the function that stands for each script with `mark` in its abridged text."""
    return lambda handler: HANDLERS.setdefault(mark, handler)


@cache
def handler_of(script):
    for package in ("kubehop.host", "kubehop.kubeadm"):
        for file in (files(package) / "shell").iterdir():
            script = script.replace(file.read_text(), f"<{file.name}>")
    found = [handler for mark, handler in HANDLERS.items() if mark in script]
    assert len(found) == 1, f"a node in memory does not know this script:\n{script}"
    return found[0]


class Shell:
    """One call on a node. A handler returns a `Result`, or the text that the script prints."""

    def __init__(self, cluster, machine, stdin):
        self.cluster, self.machine, self.stdin = cluster, machine, stdin

    def run(self, script, *args):
        output = handler_of(script)(self, *args) or ""
        return Result(0, output.encode(), "") if isinstance(output, str) else output

    def inputs(self):
        return unpack(self.stdin.removesuffix(b".\n"))

    def changed(self, what):
        self.cluster.changed(f"{self.machine.name}: {what}")


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def encoded(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


@handles("<batch.sh>")
def batch(shell, *words):
    # The product compares a node's clock with the real one, not with the event loop's.
    output, number = [f"clock began {time.time_ns()}"], 0
    while words:
        stdin, end = base64.b64decode(words[0]), 2 + int(words[1])
        result = Shell(shell.cluster, shell.machine, stdin).run(*words[2:end])
        streams = {"out": result.stdout, "err": result.stderr}
        output += [f"{number} {name} {encoded(data)}" for name, data in streams.items() if data]
        output.append(f"{number} status {result.status}")
        words, number = words[end:], number + 1
    return lines([*output, f"clock ended {time.time_ns()}"])


@handles("date +%s%N")
def date(shell):
    return str(time.time_ns())


@handles("<inspect.sh>")
def inspect(shell, certificates_dir):
    return lines(
        " ".join([kind, *(f":{encoded(str(field))}" for field in fields)])
        for kind, *fields in inspection.describe(shell.machine)
    )


@handles("<facts.sh>")
def facts(shell, *questions):
    """A node has cgroup v2, every socket, and one disk of 256 GiB that is half free."""
    disks = (n for n, each in enumerate(questions) if not each.startswith(("socket=", "name=")))
    answers = (f"disk {n} 4096 {2**26} {2**25} {2**25} 1 /" for n in disks)
    return lines(["cgroup 0 2", "leftovers 0 0", *answers])


@handles("<collect.sh>")
def collect(shell, verb, *paths):
    machine = shell.machine
    usual = ("/etc/kubernetes/*", "/var/lib/kubelet/*", f"{layout.PATCHES}/*", layout.MARKER)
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


@handles("rm -rf --one-file-system")
def remove(shell, *folders):
    for path in shell.machine.glob(*(f"{folder}/*" for folder in folders)):
        shell.machine.write(path, None)
    shell.changed("remove files")


@handles("<fetch.sh>")
def fetch(shell, how, path, digest, installed=""):
    machine = shell.machine
    if machine.digest(path) == digest:
        return None
    if how == "download" and machine.digest(installed) != digest:
        return TEMPORARY_FAILURE
    machine.write(path, shell.stdin.decode() if how == "receive" else machine.text(installed))
    assert machine.digest(path) == digest
    return shell.changed(f"stage {path.removeprefix(f'{layout.HOME}/bin/')}")


@handles("\ncontainerd_settings")
def containerd_settings(shell):
    return 'root = "/var/lib/containerd"\n[plugins."io.containerd.grpc.v1.cri".registry]\n'


@handles("\nimages_held")
def held_images(shell, socket, *images):
    return lines(f"held {image}" for image in shell.machine.images)


@handles("\nfetch_manifest")
def ask_registry(shell, image, hosts_folder):
    """The registry has every image."""


@handles("<pull.sh>")
def pull(shell, kubeadm, socket, *images):
    if not shell.machine.images.issuperset(images):
        shell.machine.images.update(images)
        shell.changed("pull images")


@handles('sh -c "$script" render')
def render_files(shell, script, kubeadm, what, resolved):
    assert resolved == "inactive"
    rendered = render(shell.machine.version_of(kubeadm), what, shell.inputs())
    return pack(rendered).removesuffix(b".\n").decode()


@handles('"$@" --version')
def try_flags(shell, binary, *flags):
    """Every flag is accepted, as the real binaries accept those of the recorded cluster."""


@handles('exec unshare --mount sh -c "$1"')
def dry_run(shell, script):
    """kubeadm has no objection, as it had none to the recorded cluster."""
    shell.machine.version_of(shell.inputs()["kubeadm"])


@handles("<job.sh>")
def job(shell, verb, ident=""):
    """`follow` takes time, and so is in `Host.stream`."""
    machine = shell.machine
    busy = machine.job and machine.job.pending
    if verb == "retry":
        return Result(0 if busy else 1, b"", "")
    if busy:
        return Result(75, machine.job.inputs["title"].encode(), "")
    machine.job = job_for(ident, shell.inputs(), machine)
    machine.job.start(shell.cluster)
    return shell.changed(f"start {machine.job.inputs['title']}")


@handles('\nkube --request-timeout=5s "$@"')
def ask_api_server(shell, *arguments):
    if not (server := shell.machine.processes.get(layout.APISERVER)):
        return NO_ANSWER
    answers = {"/version": json.dumps({"gitVersion": f"v{server.version}"}), "/readyz": "ok"}
    return answers[arguments[-1]]


@handles("get --raw /metrics")
def metrics(shell, *access):
    return f"{METRICS.read_text()}\nwhole\n"


@handles('create --raw "$path"')
def post_to_etcd(shell, body, path, *access):
    if layout.ETCD not in shell.machine.processes:
        return NO_ANSWER
    return lines([json.dumps(etcd.answer(shell.cluster, shell.machine, path, json.loads(body)))])


@handles('get --raw "$path"')
def get_from_etcd(shell, path, *access):
    return post_to_etcd(shell, "{}", path)
