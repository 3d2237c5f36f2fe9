"""The scripts that put a question to a Kubernetes binary."""

from kubehop.host.scripts import pack
from kubehop.host.transport import Result
from tests.memory import pki
from tests.memory.machine import kubeconfig
from tests.memory.renders import render
from tests.memory.scripts.shell import handles

# The last lines of kube-scheduler 1.32.3 and etcd 3.5.16.
REFUSALS = {
    "--config=/missing": (
        'E1231 09:08:41.123147      86 run.go:72] "command failed" '
        'err="open /missing: no such file or directory"'
    ),
    "--heartbeat-interval=900": (
        '{"level":"warn","ts":"2026-12-31T09:01:20.031742Z","caller":"etcdmain/etcd.go:75",'
        '"msg":"failed to verify flags","error":"--election-timeout[1000ms] should be at least as '
        '5 times as --heartbeat-interval[900ms]"}'
    ),
}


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


@handles("<dry_start.sh>")
def dry_start(shell, sandbox, binary, socket, image):
    """A program accepts its settings, unless one is in `REFUSALS`."""
    machine = shell.machine
    if not binary and image not in machine.images:
        return "unheld\n"
    api_server = machine.processes.get("kube-apiserver")
    machine.tried.append((image, api_server and api_server.pid))
    command = [word for name, word in shell.inputs().items() if name.startswith("command/")]
    refusals = (f"{REFUSALS[word]}\nexited 1\n" for word in command if word in REFUSALS)
    return next(refusals, "ready\n")


@handles("<try_kubelet.sh>")
def try_kubelet(shell, *arguments):
    """The kubelet takes every setting, and stops where it needs its kubeconfig."""
    return Result(1, b"Error: failed to construct kubelet dependencies", "")


@handles("kubeconfig user")
def sign_for_kubelet(shell, kubeadm, node):
    shell.machine.version_of(kubeadm)
    return kubeconfig(pki.issue(f"system:node:{node}", (), shell.cluster.clock.now), "https://any")
