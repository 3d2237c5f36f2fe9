"""What a machine needs to host the lab."""

import importlib.util
import os
import platform
import shlex
import shutil
import sys
from pathlib import Path

from kubehop.lab.shell import LabError, attempt

DEBIAN_PACKAGE_OF = {
    "mmdebstrap": "mmdebstrap",
    "runc": "runc",
    "ip": "iproute2",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "mount": "mount",
}


def obstacles() -> list[str]:
    """List each reason why this machine cannot host the lab, with its remedy."""
    system = f"{platform.system()} {platform.machine()}"
    if system != "Linux x86_64":
        return [f"It needs Linux x86_64 and this is {system}. Use a virtual machine."]
    reasons = []
    if os.geteuid() != 0:
        reasons.append("It needs root. Run the command with sudo.")
    elif (refusal := _namespace_refusal()) is not None:
        reasons.append(f"It cannot make namespaces ({refusal}). In a container, use --privileged.")
    if tools := [tool for tool in DEBIAN_PACKAGE_OF if not shutil.which(tool)]:
        packages = " ".join(sorted({DEBIAN_PACKAGE_OF[tool] for tool in tools}))
        reasons.append(f"It needs {', '.join(tools)}. Run: apt-get install {packages}")
    if importlib.util.find_spec("rattler") is None:
        reasons.append(f"It needs the [lab] extra. Run: {_extra_command()}")
    return reasons


def require() -> None:
    if reasons := obstacles():
        raise LabError("\n  ".join(["This machine cannot host the lab.", *reasons]))


def _extra_command() -> str:
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx inject kubehop py-rattler"
    return shlex.join([sys.executable, "-m", "pip", "install", "py-rattler"])


def _namespace_refusal() -> str | None:
    if not shutil.which("unshare"):
        return None
    done = attempt("unshare", "--mount", "--net", "true")
    return done.stderr.strip() if done.returncode else None


if __name__ == "__main__":
    try:
        require()
    except LabError as error:
        sys.exit(str(error))
