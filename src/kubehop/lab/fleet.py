"""Nodes as real fleets have them: Kubernetes from apt, and a sudo user behind a bastion."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kubehop.lab.access import SUDO_USER, Access
from kubehop.lab.build import debs
from kubehop.lab.build.cache import cached
from kubehop.lab.build.programs import NODE_PROGRAMS, programs_of
from kubehop.lab.files import render, write
from kubehop.lab.spec import BASTION_MACHINE

REVISION = "1.1"
# What old upstream packages did, and needrestart does today.
_POSTINST = "#!/bin/sh\nset -e\nsystemctl try-restart kubelet\n"


def publish_packages(versions: Iterable[str], site: Path) -> None:
    """Publish one apt repository for each minor, all signed with one key."""
    repositories: dict[str, list[Path]] = defaultdict(list)
    for version in versions:
        repositories[debs.repository_path(version)] += sorted(_packages(version).glob("*.deb"))
    with debs.signing_key() as gpg:
        for path, packages in repositories.items():
            debs.publish_repository(site / path, packages, gpg)


def install_packages(lab: Access, node: str, version: str) -> None:
    """Install and hold the packages, as upstream's guide does."""
    url = f"{lab.binaries_url}/{debs.repository_path(version)}/"
    wanted = f"{version}-{REVISION}"
    names = " ".join(NODE_PROGRAMS)
    lab.ssh(node, render("install-packages.sh", url=url, names=names, version=wanted))


def admit_sudo_user(lab: Access, machine: str, key: str) -> None:
    """Create the sudo user. On a node, its key works only from the bastion."""
    bastion = None if machine == BASTION_MACHINE else lab.address(BASTION_MACHINE)
    lab.ssh(machine, render("sudo-user.sh", user=SUDO_USER, key=key.strip(), bastion=bastion))


def _packages(version: str) -> Path:
    def build(folder: Path) -> None:
        for name in NODE_PROGRAMS:
            tree = folder / name
            (tree / "usr/bin").mkdir(parents=True)
            (tree / "usr/bin" / name).hardlink_to(programs_of(version) / name)
            write(tree / "DEBIAN/postinst", _POSTINST, 0o755)
            debs.build_deb(tree, folder, name, f"{version}-{REVISION}")
            shutil.rmtree(tree)

    return cached(f"debs-{version}", (version, REVISION, _POSTINST), build)
