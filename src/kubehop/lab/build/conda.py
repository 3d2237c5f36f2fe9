"""Real Kubernetes and CoreDNS binaries, from conda-forge."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubehop.errors import InputError
from kubehop.lab.build.cache import cached, lab_home, locked
from kubehop.lab.shell import LabError
from kubehop.model.version import Version

CHANNEL = "conda-forge"
KUBERNETES_PACKAGES = ("kubernetes-server", "kubernetes-node", "kubernetes-client")
COREDNS_VERSION = "1.8.4"


def exact_version(text: str) -> str:
    version = Version.parse(text)
    if version.patch is None:
        raise InputError(f"The lab needs a patch release, not {version}. Write it as 1.32.3.")
    return str(version)


def binaries(version: str) -> Path:
    """Return a folder with that release's kubeadm, kubelet, kube-apiserver and the rest."""
    return _programs("kubernetes", KUBERNETES_PACKAGES, exact_version(version))


def coredns() -> Path:
    return program("coredns", COREDNS_VERSION) / "coredns"


def program(package: str, version: str) -> Path:
    """Return a folder with the programs of a package that needs no other."""
    return _programs(package, (package,), version)


def _programs(name: str, packages: tuple[str, ...], version: str) -> Path:
    def fetch(folder: Path) -> None:
        unpacked = folder / "packages"
        with locked(lab_home() / "cache" / "repodata.lock"):
            asyncio.run(_unpack(packages, version, unpacked))
        for program in unpacked.glob("*/bin/*"):
            program.replace(folder / program.name)
        shutil.rmtree(unpacked)

    def fetch_beside_any_event_loop(folder: Path) -> None:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(fetch, folder).result()

    return cached(f"{name}-{version}", (CHANNEL, packages, version), fetch_beside_any_event_loop)


async def _unpack(packages: tuple[str, ...], version: str, folder: Path) -> None:
    """Download and unpack the packages. Go programs need no dependencies, so none is solved."""
    from rattler import Client, Gateway, SourceConfig
    from rattler.package_streaming import download_and_extract

    # Not every mirror of the channel has the sharded index.
    gateway = Gateway(lab_home() / "cache" / "repodata", SourceConfig(sharded_enabled=False))
    try:
        sources = await gateway.query([CHANNEL], ["linux-64"], packages, recursive=False)
    except Exception as error:  # rattler's errors share no base class
        raise _unreachable(error) from None
    records = [record for source in sources for record in source]
    newest_builds = {
        record.name.normalized: record
        for record in sorted(records, key=lambda record: record.build_number)
        if str(record.version) == version
    }
    if set(newest_builds) != set(packages):
        offered = {Version.reported(str(record.version)) for record in records}
        choices = ", ".join(map(str, sorted(filter(None, offered))))
        raise InputError(f"{CHANNEL} has no {packages[0]} {version}. Choose one of: {choices}.")
    downloads = (
        download_and_extract(Client(), record.url, folder / name, record.sha256)
        for name, record in newest_builds.items()
    )
    try:
        await asyncio.gather(*downloads)
    except Exception as error:
        raise _unreachable(error) from None


def _unreachable(error: Exception) -> LabError:
    return LabError(f"Cannot download from {CHANNEL}: {error}. Check the network and try again.")
