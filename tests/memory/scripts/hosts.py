"""The scripts that come before a reboot, or before a new containerd."""

from kubehop.host.transport import Result
from tests.memory.scripts.shell import encoded, handles, lines

CONFIG = "/etc/containerd/config.toml"


@handles("\nboot_problems")
def boot_problems(shell):
    has_swap = " swap " in (shell.machine.text("/etc/fstab") or "")
    return "Swap is off, and /etc/fstab turns /swap.img on.\n" if has_swap else ""


@handles("<runtime.sh>")
def runtime(shell, verb, *arguments):
    """apt has installed containerd, and offers every version but 2.1.99."""
    if "2.1.99" in arguments:
        return Result(1, b"", "apt offers no containerd 2.1.99. Add a source that has it.")
    if verb != "look":
        return ""
    said = {
        "program": "/usr/bin/containerd",
        "owner": "apt containerd",
        "path": CONFIG,
        "config": shell.machine.text(CONFIG) or "",
        "settings": "sandbox=registry.k8s.io/pause:3.10",
        "deprecations": "null",
    }
    return lines(f"{name} {encoded(text)}" for name, text in said.items())
