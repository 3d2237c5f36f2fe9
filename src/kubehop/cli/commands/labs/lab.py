"""`kubehop lab`: a throwaway real cluster on this machine."""

import json
import os
import shlex
import shutil
import signal
from typing import Annotated, Literal

from cyclopts import App, Parameter

from kubehop.cli.app import tree
from kubehop.errors import InputError
from kubehop.report.terminal import show, table, write

app = App(name="lab", help="Boot, use and remove a throwaway real cluster on this machine.")

Output = Annotated[Literal["text", "json"], Parameter(alias="-o", help="The form of the result.")]


@app.command(version_flags=[])
def up(
    version: str,
    /,
    *,
    control_planes: int = 3,
    workers: int = 2,
    upgrade_to: Annotated[
        tuple[str, ...], Parameter(consume_multiple=True, negative=(), show_default=False)
    ] = (),
    etcd_tag: str | None = None,
    output: Output = "text",
) -> None:
    """Boot a cluster, and leave it running.

    Example: `kubehop lab up 1.31.4 --upgrade-to 1.32.3`

    Parameters
    ----------
    version
        The Kubernetes release to boot, such as 1.31.4.
    control_planes
        How many control-plane nodes.
    workers
        How many workers.
    upgrade_to
        More releases whose binaries and images the lab serves.
    etcd_tag
        Pin etcd's image tag. A cluster that is to reach 1.34 needs 3.5.21-0.
    """
    from kubehop.lab import prerequisites
    from kubehop.lab.cluster import Lab, Spec

    spec = Spec(version, control_planes, workers, upgrade_to, etcd_tag)
    prerequisites.require()
    show([f"Booting {' '.join(spec.nodes)} at {spec.version}."], error=True)
    lab = Lab.up(spec)
    if output == "json":
        paths = {"kubeconfig": lab.kubeconfig, "sshConfig": lab.ssh_config}
        write(json.dumps({**paths, "binaries": lab.binaries_url}, indent=2, default=str) + "\n")
        return
    plan = (
        *("kubehop", "lab", "run", "kubehop", "upgrade", "plan", spec.versions[-1]),
        *("--ssh-config", str(lab.ssh_config), "--binaries", lab.binaries_url),
        *("--waive", "SystemVerification"),
    )
    files = [("kubeconfig", lab.kubeconfig), ("ssh_config", lab.ssh_config)]
    show(table([*files, ("binaries", lab.binaries_url)]))
    hint = "The lab can be reached only through `kubehop lab run`. Try:"
    show(["", hint, "", f"  {shlex.join(plan)}"])


@app.command(
    usage="Usage: kubehop lab run PROGRAM [ARGUMENTS...]",
    help_flags=[],
    version_flags=[],
    end_of_options_delimiter="\0",
)
def run(*command: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Run a command on the lab's network, with KUBECONFIG set and kubectl on PATH.

    Example: `kubehop lab run kubectl get nodes`

    Parameters
    ----------
    command
        The program and its arguments, which are passed on as they are.
    """
    from kubehop.lab.cluster import Lab

    if command[:1] == ("--",):
        command = command[1:]
    if command[:1] in (("--help",), ("-h",)):
        tree().help_print(["lab", "run"])
        return
    if not command:
        raise InputError("No command was given. Try: kubehop lab run kubectl get nodes")
    lab = Lab.current()
    if not shutil.which(command[0], path=lab.env["PATH"]):
        raise InputError(f"There is no program {command[0]!r}. Check its name and PATH.")
    argv = lab.command(*command)
    # Python ignores SIGPIPE, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(argv[0], argv, lab.env)


@app.command
def down(*, output: Output = "text") -> None:
    """Remove the lab, or what a crash left of it. Downloads stay cached.

    Example: `kubehop lab down`
    """
    from kubehop.lab.cluster import Lab

    Lab.down()
    if output == "json":
        write("{}\n")
