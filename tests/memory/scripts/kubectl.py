"""The scripts that ask a node's own API server or etcd member, and those of a restore."""

import json
from pathlib import Path

from kubehop.facts.endpoints import host_of
from kubehop.host.transport import Result
from kubehop.model import layout
from tests.memory import etcd
from tests.memory.jobs import RESTORE_STATE
from tests.memory.scripts.keys import reach
from tests.memory.scripts.shell import handles, lines

METRICS = Path(__file__).parents[2] / "recorded" / "metrics-1.31.4.txt"
NO_ANSWER = Result(1, b"", "The connection to the server was refused")
EXPIRED = Result(1, b"", "tls: failed to verify certificate: x509: certificate has expired")


@handles('\nkube --request-timeout=5s "$@"')
def ask_api_server(shell, *arguments):
    if not (server := shell.machine.processes.get(layout.APISERVER)):
        return NO_ANSWER
    if server.expired:
        return EXPIRED
    if arguments[-1] == "/readyz" and shell.machine.name not in shell.cluster.serving():
        return Result(1, b"", "[-]etcd failed: reason withheld")
    answers = {"/version": json.dumps({"gitVersion": f"v{server.version}"}), "/readyz": "ok"}
    return answers[arguments[-1]]


@handles("get --raw /metrics")
def metrics(shell, *access):
    return f"{METRICS.read_text()}\nwhole\n"


@handles('create --raw "$path"')
def post_to_etcd(shell, body, path, *access):
    if layout.ETCD not in shell.machine.processes:
        return NO_ANSWER
    if shell.machine.processes[layout.ETCD].expired:
        return EXPIRED
    return lines([json.dumps(etcd.answer(shell.cluster, shell.machine, path, json.loads(body)))])


@handles('get --raw "$path"')
def get_from_etcd(shell, path, *access):
    return post_to_etcd(shell, "{}", path)


@handles("<restoring.sh>")
def restoring(shell, verb, *args):
    machine = shell.machine
    as_kubelet = [f"--kubeconfig={layout.KUBELET_CONF}"] if shell.cluster.secured else []
    match verb, *args:
        case "read", kubelet:
            state = machine.text(RESTORE_STATE) or ""
            version = machine.version_of(kubelet) if kubelet else ""
            return lines([state, "x86_64", kubelet, f"Kubernetes v{version}"])
        case "look", *paths:
            return lines(kind_of(machine, path) for path in paths)
        case "done", attempt:
            machine.write(RESTORE_STATE, f"{attempt} done")
            return shell.changed("close the restore")
        case "kube", *_, "get", "--raw", ("/health" | "/healthz" | "/readyz"):
            return "ok" if machine.processes.keys() >= set(layout.STATIC_PODS) else NO_ANSWER
        case "kube", login, *way, "get", "--raw", "/version" if login in as_kubelet:
            return reach(shell, *way)
        case "kube", *_, server, "get", "--raw", "/version":
            address = host_of(server.removeprefix("--server="))
            others = (each for each in shell.cluster.machines.values() if address in each.addresses)
            return "{}" if any(each.processes for each in others) else NO_ANSWER
    raise AssertionError(f"a node in memory does not know restoring.sh {verb} {args}")


def kind_of(machine, path):
    if path.endswith(".sock"):
        return "socket"
    if path.endswith("resolv.conf"):
        return "0" * 64
    return "folder" if machine.glob(f"{path}/*") else machine.digest(path)


@handles('dd if="$1"')
def read_database(shell, path, block):
    return Result(0, etcd.database(shell.cluster.etcd) if block == "0" else b"", "")
