"""More of Debian's programs, as layers to lay over a root of its stable suite."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from kubehop.lab.build import rootfs
from kubehop.lab.build.cache import cached
from kubehop.lab.files import write
from kubehop.lab.shell import run

TESTING = "forky"
_NEWER_HOST = ("containerd", "sudo-rs", "rust-coreutils")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def newer_host() -> Path:
    """Return a layer with containerd 2, sudo-rs as sudo, and uutils as the coreutils."""
    root = rootfs.node_root()

    def build(layer: Path) -> None:
        unpack_packages(root, TESTING, _NEWER_HOST, layer)
        programs = layer / "usr/bin"
        for tool in (layer / "usr/lib/cargo/bin/coreutils").iterdir():
            (programs / tool.name).symlink_to("coreutils")
        (programs / "sudo").symlink_to("sudo-rs")
        (programs / "sudo").chmod(0o4755)  # The package leaves that to its installation script.

    return cached("debian-newer-host", (root.name, TESTING, _NEWER_HOST), build)


def stable(*packages: str) -> Path:
    """Return a layer with packages of the nodes' own suite."""
    return _layer(rootfs.SUITE, packages)


def testing(*packages: str) -> Path:
    """Return a layer with packages of Debian's testing suite."""
    return _layer(TESTING, packages)


def _layer(suite: str, packages: Sequence[str]) -> Path:
    root = rootfs.node_root()
    build = partial(unpack_packages, root, suite, packages)
    return cached(f"debian-{suite}-{packages[0]}", (root.name, packages), build)


def unpack_packages(root: Path, suite: str, packages: Sequence[str], layer: Path) -> None:
    """Unpack the packages, with what `root` lacks for them. apt checks Debian's signature."""
    own = re.findall(r"(?m)^deb .*?\w+://(\S+) (\S+)", (root / "etc/apt/sources.list").read_text())
    # The root has its suite's security updates, and a package may need the same version of one.
    sources = own if suite == rootfs.SUITE else [(own[0][0], suite)]
    lines = [f"deb [signed-by={_KEYRING}] http://{url} {name} main\n" for url, name in sources]
    with TemporaryDirectory() as scratch:
        state = Path(scratch)
        write(state / "sources.list", "".join(lines))
        for name in ("lists/partial", "archives/partial", "none"):
            (state / name).mkdir(parents=True)
        folders = {
            "Etc::SourceList": state / "sources.list",
            "Etc::SourceParts": state / "none",
            "State::Lists": state / "lists",
            "State::status": root / "var/lib/dpkg/status",
            "State::extended_states": state / "extended_states",
            "Cache": state,
        }
        apt = ["apt-get", "--yes", *(f"-oDir::{name}={path}" for name, path in folders.items())]
        run(*apt, "update", "--error-on=any")
        run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        for deb in sorted(state.glob("archives/*.deb")):
            run("dpkg-deb", "--extract", deb, layer)
