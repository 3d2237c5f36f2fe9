"""Debian packages, and signed repositories of them that are laid out like pkgs.k8s.io."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path
from tempfile import TemporaryDirectory

from kubehop.lab.files import write
from kubehop.lab.shell import attempt, run
from kubehop.model.version import Version


def repository_path(version: str) -> str:
    return f"core:/stable:/v{Version.parse(version).series}/deb"


def build_deb(
    tree: Path, folder: Path, name: str, version: str, fields: Mapping[str, str] = {}
) -> Path:
    """Pack `tree` into `folder`. Compressing a kubelet would cost more than all the rest."""
    control = {
        "Package": name,
        "Version": version,
        "Architecture": "amd64",
        "Maintainer": "kubehop's lab <lab@kubehop.invalid>",
        **fields,
        "Description": f"{name} for the lab",
    }
    write(tree / "DEBIAN/control", "".join(f"{key}: {text}\n" for key, text in control.items()))
    for each in (tree, *filter(Path.is_dir, tree.rglob("*"))):
        each.chmod(0o755)
    deb = folder / f"{name}_{version}_amd64.deb"
    run("dpkg-deb", "--build", "--root-owner-group", "-Znone", tree, deb)
    return deb


@contextmanager
def signing_key() -> Iterator[list[str]]:
    """Yield a gpg command line with a throwaway key."""
    with TemporaryDirectory() as home:
        gpg = ["gpg", "--homedir", home, "--batch", "--yes", "--passphrase", ""]
        try:
            run(*gpg, "--quick-generate-key", "kubehop's lab", "ed25519", "sign", "never")
            yield gpg
        finally:
            attempt("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def publish_repository(folder: Path, debs: Iterable[Path], gpg: list[str]) -> None:
    """Write a flat, signed repository, with its public key in Release.key."""
    (folder / "amd64").mkdir(parents=True, exist_ok=True)
    entries = []
    for deb in debs:
        (folder / "amd64" / deb.name).hardlink_to(deb)
        place = f"Filename: amd64/{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {_digest(deb)}\n"
        entries.append(run("dpkg-deb", "--field", deb) + place)
    write(index := folder / "Packages", "\n".join(entries))
    listed = f" {_digest(index)} {index.stat().st_size} Packages"
    write(folder / "Release", f"Date: {formatdate(usegmt=True)}\nSHA256:\n{listed}\n")
    run(*gpg, "--clearsign", "--output", folder / "InRelease", folder / "Release")
    write(folder / "Release.key", run(*gpg, "--armor", "--export"))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
