"""The scripts that put a question to a Kubernetes binary."""

from kubehop.host.scripts import pack
from kubehop.host.transport import Result
from tests.memory.renders import render
from tests.memory.scripts.shell import handles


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


@handles("<try_kubelet.sh>")
def try_kubelet(shell, *arguments):
    """The kubelet takes every setting, and stops where it needs its kubeconfig."""
    return Result(1, b"Error: failed to construct kubelet dependencies", "")
