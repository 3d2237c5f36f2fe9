"""The names that a lab takes on this machine. A rehearsal's twin has its own, to run beside one."""

from enum import StrEnum
from pathlib import Path

from kubehop.lab.build.cache import lab_home
from kubehop.lab.shell import Word

NAMESPACES = Path("/run/netns")


class Site(StrEnum):
    LAB = "lab"
    TWIN = "twin"

    @property
    def prefix(self) -> str:
        """The start of the names of its namespaces and cgroups."""
        return f"kubehop-{self}-"

    @property
    def hub(self) -> str:
        return f"{self.prefix}hub"

    @property
    def folder(self) -> Path:
        return lab_home() / f"{self.prefix}cluster"

    @property
    def runtime(self) -> Path:
        """Its folder under /run, which a reboot removes along with the lab's processes."""
        return Path(f"/run/kubehop-{self}")

    @property
    def lock(self) -> Path:
        return Path(f"/run/lock/kubehop-{self}")

    @property
    def runc(self) -> tuple[str, ...]:
        return "runc", "--root", str(self.runtime / "runc")

    def in_hub(self, *argv: Word) -> list[str]:
        return ["nsenter", f"--net={NAMESPACES / self.hub}", "--", *map(str, argv)]
