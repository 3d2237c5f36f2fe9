"""Have the program of a static pod or an addon judge its flags, its variables and its files."""

import re

from kubehop.errors import RefusedError
from kubehop.host.images import full_name
from kubehop.host.sandbox.complaint import complaint_in
from kubehop.host.sandbox.serving import with_serving_certificate
from kubehop.host.scripts import pack, script
from kubehop.host.transport import Host, last_lines
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, SERVICE_ACCOUNT
from kubehop.model.planning.dry_start import ContainerStart
from kubehop.model.version import Version

# What each program prints once it has read and accepted all its settings.
_READY = {
    ETCD: ("starting an etcd server", "embed: name = "),
    APISERVER: ("Using reconciler",),
    CONTROLLER_MANAGER: ("Serving securely",),
    SCHEDULER: ("Serving securely",),
    "kube-proxy": (SERVICE_ACCOUNT,),
    # An old CoreDNS says nothing of the API for 5 s. Its check of its own health comes sooner.
    "coredns": ("Kubernetes API", "Local health request", "bind: permission denied", "\nCoreDNS-"),
}
# An older API server waits for etcd first. Its admission plugins are the last thing before that.
_WAITS_FOR_ETCD_BEFORE = Version(1, 29)
_ADMISSION_LOADED = "validating admission controller(s)"
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64")
_SANDBOXES_FAULT = re.compile(
    r"network is unreachable|cannot assign requested address|no default routes"
    r"|no space left on device|^chroot: |cannot fetch cluster info from peer"
    r"|not a valid IP address or interface name"
)
_COREFILE_TYPO = re.compile(r"Unknown directive|unknown property")


class NotStagedError(RefusedError):
    """The node has neither the program's image nor its binary yet."""


async def container_complaint(
    host: Host, start: ContainerStart, *, binary: str = "", socket: str = ""
) -> str:
    """Start the program, and return its error, if any.

    It is the node's file `binary`, or else comes from its image in the containerd at `socket`.
    Raises `RefusedError` if it has given no verdict.
    """
    start = with_serving_certificate(start)
    program, *arguments = start.command
    ready = _READY[start.program]
    if start.program == APISERVER and start.hop < _WAITS_FOR_ETCD_BEFORE:
        ready = (_ADMISSION_LOADED,)
    command = ("/proc/self/fd/3" if binary else program, *arguments)
    result = await host.run(
        script("dry_start"),
        *(script("sandbox"), binary, socket, full_name(start.image)),
        stdin=pack(_inputs(start, command, ready, with_libraries=bool(binary))),
        check=False,
    )
    said, _, end = result.text.rstrip("\n").rpartition("\n")
    if end == "ready":
        return ""
    if end == "unheld":
        raise NotStagedError(f"{start.node} does not hold {start.image}")
    if end == "silent":
        raise RefusedError("it neither accepted nor refused them in time")
    if not end.startswith("exited"):
        raise RefusedError(last_lines(result.stderr, 1) or f"exit status {result.status}")
    complaint = complaint_in(said) or f"it {end}"
    if _is_sandboxes_fault(start, complaint):
        raise RefusedError(f"it needs what the sandbox does not have: {complaint}")
    return complaint


def _is_sandboxes_fault(start: ContainerStart, complaint: str) -> bool:
    if _SANDBOXES_FAULT.search(complaint) or any(each in complaint for each in start.lacking):
        return True
    # CoreDNS does not name a variable that is empty, or the folder of an import.
    return (
        start.program == "coredns" and bool(start.lacking) and not _COREFILE_TYPO.search(complaint)
    )


def _inputs(
    start: ContainerStart, command: tuple[str, ...], ready: tuple[str, ...], with_libraries: bool
) -> dict[str, str]:
    """Lay out the standard input of sandbox.sh. sudo would log the command if it were arguments."""
    mounts = {path: path for path in _LIBRARIES if with_libraries} | dict(start.mounts)
    inputs = {f"ready/{number}": text for number, text in enumerate(ready)}
    inputs |= {f"command/{number:04}": word for number, word in enumerate(command)}
    inputs |= {"user": start.user, "groups": ",".join(start.groups)}
    for number, (path, source) in enumerate(sorted(mounts.items())):
        inputs |= {f"mounts/{number:04}.path": path, f"mounts/{number:04}.source": source}
        inputs[f"mounts/{number:04}.type"] = start.types.get(path, "")
    for number, (path, text) in enumerate(start.files.items()):
        inputs |= {f"files/{number}.path": path, f"files/{number}": text}
    for number, (name, value) in enumerate(start.environment.items()):
        inputs[f"environment/{number}"] = f"{name}={value}"
    return inputs
