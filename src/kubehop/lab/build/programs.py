"""A release's programs: conda-forge's, or a mirror's where conda-forge has none."""

import asyncio
import shutil
from pathlib import Path

from kubehop.errors import InputError, KubehopError
from kubehop.host.mirror.client import Mirror
from kubehop.lab.build import conda
from kubehop.lab.build.cache import cached, entry_of
from kubehop.lab.shell import LabError
from kubehop.model.version import Version

NODE_PROGRAMS = ("kubeadm", "kubelet", "kubectl")
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")


def programs_of(version: str) -> Path:
    mirrored = entry_of(f"mirrored-{version}", ())
    return mirrored if mirrored.is_dir() else conda.binaries(version)


def provide(version: str, mirror: str) -> None:
    """Fill the cache for `programs_of`. `mirror` is laid out like dl.k8s.io."""
    try:
        programs_of(version)
    except (InputError, LabError):
        try:
            cached(f"mirrored-{version}", (), lambda to: asyncio.run(_copy(mirror, version, to)))
        except KubehopError as error:
            raise LabError(
                f"conda-forge cannot supply {version}, nor can the mirror. {error}"
            ) from None


async def _copy(location: str, version: str, folder: Path) -> None:
    async with Mirror(location) as mirror:
        for name in (*NODE_PROGRAMS, *COMPONENTS):
            shutil.copyfile(
                await mirror.fetch(Version.parse(version), "amd64", name), folder / name
            )
            (folder / name).chmod(0o755)
