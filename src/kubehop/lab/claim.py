"""Who has this machine's one lab, and how to remove every trace of it."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from kubehop.lab import network
from kubehop.lab.shell import attempt, run, wait_for
from kubehop.lab.site import NAMESPACES, Site
from kubehop.lab.spec import Spec


class Process(msgspec.Struct, frozen=True):
    """A process. Its start time tells it from a later one with the same ID."""

    pid: int
    started: str

    @classmethod
    def find(cls, pid: int) -> "Process | None":
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return None
        state, started = fields[0], fields[19]
        return None if state == "Z" else cls(pid, started)


class Claim(msgspec.Struct, frozen=True):
    spec: Spec
    folder: str
    booted: bool
    owner: Process | None  # None where the lab is meant to outlive whoever booted it

    @classmethod
    def read(cls, site: Site) -> "Claim | None":
        try:
            return msgspec.json.decode((site.runtime / "claim.json").read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write(self) -> None:
        runtime = self.spec.site.runtime
        runtime.mkdir(exist_ok=True)
        (runtime / "claim.new").write_bytes(msgspec.json.encode(self))
        (runtime / "claim.new").replace(runtime / "claim.json")

    @property
    def is_live(self) -> bool:
        """Whether the lab still runs, and is not left over from a crash."""
        if self.owner:
            return Process.find(self.owner.pid) == self.owner
        return bool(network.processes(self.spec.site.hub))


def release(site: Site) -> None:
    """Remove the lab, however far it got. Everything is found by the lab's name prefix."""
    claim = Claim.read(site)
    for container in (site.runtime / "runc").glob("*"):
        attempt(*site.runc, "delete", "--force", container.name)
    for namespace in NAMESPACES.glob(f"{site.prefix}*"):
        _empty(namespace.name)
        run("ip", "netns", "delete", namespace.name)
    wait_for(lambda: _remove_cgroups(site), seconds=30)
    for folder in {site.folder, *([Path(claim.folder)] if claim else [])}:
        for root in folder.glob("machines/*/root"):
            if root.is_mount():
                run("umount", "--lazy", root)
        run("rm", "--recursive", "--force", "--one-file-system", folder)
    shutil.rmtree(site.runtime, ignore_errors=True)


def _empty(namespace: str) -> None:
    def kill() -> str | None:
        pids = set(network.processes(namespace)) - {os.getpid()}
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return f"the processes in {namespace} to end" if pids else None

    # `ip` lists itself when it is asked from inside the namespace.
    if (NAMESPACES / namespace).samefile("/proc/self/ns/net"):
        kill()
    else:
        wait_for(kill, seconds=30, pause=0.05)


def _remove_cgroups(site: Site) -> str | None:
    """Remove the cgroups that runc leaves if it is killed. Names one that is still in use."""
    for cgroup in _cgroups(site):
        try:
            cgroup.rmdir()
        except OSError as error:
            return f"{cgroup} to empty ({error.strerror})"
    return None


def _cgroups(site: Site) -> Iterator[Path]:
    for folder, _, _ in os.walk("/sys/fs/cgroup", topdown=False):
        if f"/{site.prefix}" in folder:
            yield Path(folder)
