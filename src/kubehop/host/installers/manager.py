"""One node's package manager: what it offers, its downloads, and its part in a job."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubehop.errors import RefusedError
from kubehop.host.installers.answers import quotable, read_offer
from kubehop.host.installers.sources import kind_of, switched
from kubehop.host.job import Inputs, one_per_line
from kubehop.host.scripts import pack, script, unpack
from kubehop.host.transport import Host, Result
from kubehop.model.cluster.packages import Offer, Packages
from kubehop.model.version import Version

MANAGERS = ("apt", "dnf")
_ASK_SECONDS = 600
_DOWNLOAD_SECONDS = 1800


@dataclass(frozen=True)
class Manager:
    host: Host
    name: str

    def __post_init__(self) -> None:
        if self.name not in MANAGERS:
            raise RefusedError(
                f"{self.host.name}: kubehop supports apt and dnf, but not {self.name!r}."
            )

    @property
    def scripts(self) -> tuple[str, ...]:
        """The scripts that a job needs ahead of its own."""
        return self.name, "packages"

    async def offer(self, release: Version, names: Sequence[str], kubeadm: str = "") -> Offer:
        """Ask what installing a release would do, without changing the node.

        `kubeadm` is the one of `names` that is also tried alone.
        """
        files = await self._sources()
        arguments = ("offer", str(release), kubeadm, *names)
        result = await self._run(*arguments, stdin=_scratch(files, release))
        return read_offer(self.name, release, unpack(result.stdout), switched(files, release))

    async def download(self, packages: Packages) -> None:
        """Download the packages that the node's cache lacks, and check their signatures."""
        if lacking := (await self._run("lacking", *_words(packages))).text.split():
            sources = _scratch(await self._sources(), packages.release)
            await self._run("download", *lacking, stdin=sources, timeout=_DOWNLOAD_SECONDS)

    async def keep_installed(self, packages: Packages, running: Version) -> list[str]:
        """Download the installed versions, for a rollback. Returns those that are unavailable."""
        names = (package.name for package in packages.installs)
        sources = _scratch(await self._sources(), running)
        result = await self._run("keep", *names, stdin=sources, timeout=_DOWNLOAD_SECONDS)
        return result.text.split()

    async def job_inputs(self, packages: Packages) -> Inputs:
        """Build packages.sh's inputs. Sources are read only now, so no plan holds a password."""
        await self.download(packages)
        inputs: Inputs = {"packages/new": one_per_line(_words(packages))}
        if not packages.kubelet:
            return inputs
        inputs["packages/kubelet.path"] = packages.kubelet
        files = await self._sources()
        for number, (path, text) in enumerate(switched(files, packages.release).items()):
            entry = f"files/source{number}"
            inputs |= {f"{entry}.path": path, f"{entry}.new": _bytes(text), f"{entry}.mode": "644"}
            inputs[f"{entry}.expected"] = hashlib.sha256(_bytes(files[path])).hexdigest()
        return inputs

    async def _sources(self) -> dict[str, str]:
        lines = (line.partition(b" ") for line in (await self._run("sources")).stdout.splitlines())
        return {_text(path): _text(content) for path, _, content in lines}

    async def _run(self, *args: str, stdin: bytes = b"", timeout: int = _ASK_SECONDS) -> Result:
        text = script(*self.scripts, "repository")
        result = await self.host.run(text, *args, stdin=stdin, timeout=timeout, check=False)
        if result.status:
            raise RefusedError(
                f"{self.host.name}: {self.name} failed: {quotable(result.stderr)}\n"
                "Check the node's repository, its key and its free space."
            )
        return result


def _words(packages: Packages) -> list[str]:
    return [f"{package.name}={package.version}" for package in packages.installs]


def _scratch(files: Mapping[str, str], release: Version) -> bytes:
    moved = enumerate({**files, **switched(files, release)}.items())
    return pack({f"sources/{n}.{kind_of(path)}": _bytes(text) for n, (path, text) in moved})


def _text(encoded: bytes) -> str:
    """Decode a file so that it encodes back byte for byte, whatever its encoding."""
    return base64.b64decode(encoded).decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
