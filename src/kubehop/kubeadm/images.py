"""The images of a release, as its kubeadm lists them on this machine."""

import asyncio
import os
import platform
import sys
import tempfile
from pathlib import Path

from kubehop.errors import RefusedError
from kubehop.kubeadm.render import complaint
from kubehop.model.version import Version

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def local_architecture() -> str:
    """Return this machine's architecture, as Kubernetes names it."""
    if sys.platform != "linux":
        raise RefusedError("kubeadm runs only on Linux")
    return _ARCHITECTURES.get(platform.machine(), platform.machine())


async def list_images(kubeadm: Path, version: Version, config: str | None) -> list[str]:
    """Ask kubeadm for a release's images. With no `config`, it uses its defaults."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(config or "")
        file.flush()
        try:
            process = await asyncio.create_subprocess_exec(
                *(kubeadm.absolute(), "config", "images", "list"),
                f"--config={file.name}" if config else f"--kubernetes-version=v{version}",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={"PATH": os.defpath},
            )
        except OSError as error:
            raise RefusedError(f"{kubeadm} does not run here: {error.strerror}") from None
        printed, errors = await process.communicate()
    if process.returncode:
        raise RefusedError(f"kubeadm failed: {complaint(errors.decode(errors='replace'))}")
    return printed.decode(errors="replace").split()
