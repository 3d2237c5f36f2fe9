"""Real dnf 5, as a layer over the root that has dnf 4. Only Debian's testing suite has it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from kubehop.lab.build.cache import cached
from kubehop.lab.files import write
from kubehop.lab.shell import run
from tests.packages.machines import Machine

SUITE = "forky"
PACKAGES = ("dnf5", "rpm", "createrepo-c")


def with_dnf5(template, folder):
    """Return a copy of a machine with dnf 4, on which `dnf` is dnf 5."""
    [root] = template.layers
    node = Machine(folder, [template.changes, _layer(root), root], "dnf")
    assert node.sh("dnf --version").startswith("dnf5 version 5.")
    return node


def _layer(root):
    """Unpack what `root` lacks. This machine's apt fetches it, and checks Debian's signature."""
    mirror = (root / "etc/apt/sources.list").read_text().split("://")[1].split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

    def build(layer):
        with TemporaryDirectory() as scratch:
            state = Path(scratch)
            write(
                state / "sources.list", f"deb [signed-by={keyring}] http://{mirror} {SUITE} main\n"
            )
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
            run(*apt, "install", "--download-only", "--no-install-recommends", *PACKAGES)
            for deb in sorted(state.glob("archives/*.deb")):
                run("dpkg-deb", "--extract", deb, layer)
        (layer / "usr/bin/dnf").unlink(missing_ok=True)
        (layer / "usr/bin/dnf").symlink_to("dnf5")

    return cached("debian-dnf5", (root.name, SUITE, PACKAGES), build)
