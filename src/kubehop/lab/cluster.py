"""A throwaway real cluster on this machine."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from kubehop.errors import InputError
from kubehop.lab import bootstrap, claim, hub, prerequisites
from kubehop.lab.access import Access
from kubehop.lab.build import images
from kubehop.lab.build.cache import locked
from kubehop.lab.build.programs import programs_of
from kubehop.lab.claim import Claim, Process
from kubehop.lab.files import write
from kubehop.lab.kinds import bastion, kubespray, packages
from kubehop.lab.machines.machine import Machine, new_ssh_key
from kubehop.lab.shell import LabError, wait_for
from kubehop.lab.site import Site
from kubehop.lab.spec import BASTION_MACHINE, Spec, is_control_plane

__all__ = ["Lab", "Spec"]


class Lab(Access):
    """A running cluster. It runs until `down`.

    In a `with` block, it counts as crashed once this process is gone.
    """

    @classmethod
    def up(cls, spec: Spec) -> Self:
        """Boot a cluster and wait until it is ready. A boot that fails leaves nothing behind."""
        prerequisites.require()
        lab = cls(spec, spec.site.folder)
        with locked(spec.site.lock):
            if (other := Claim.read(spec.site)) and other.is_live:
                raise LabError(f"A {spec.site} is running already. End it with: kubehop lab down")
            claim.release(spec.site)
            lab._claim(booted=False, owned=True)
        try:
            lab._boot()
        except BaseException:
            lab.down(spec.site)
            raise
        lab._claim(booted=True, owned=False)
        return lab

    @classmethod
    def current(cls) -> Self:
        """Return the lab that is running, whichever process booted it."""
        prerequisites.require()
        running = Claim.read(Site.LAB)
        if not running or not running.is_live:
            raise LabError("No lab is running. Boot one with: kubehop lab up VERSION")
        if not running.booted:
            raise LabError("The lab is still booting. Try again when it is up.")
        return cls(running.spec, Path(running.folder))

    @staticmethod
    def down(*sites: Site) -> None:
        """Remove this machine's lab and any twin, or what is left of them. The cache stays."""
        prerequisites.require()
        for site in sites or Site:
            with locked(site.lock):
                claim.release(site)

    def __enter__(self) -> Self:
        self._claim(booted=True, owned=True)
        return self

    def __exit__(self, *_: object) -> None:
        self.down(self.spec.site)

    @property
    def nodes(self) -> tuple[str, ...]:
        """The nodes that have joined, spares included once they have."""
        spares = (node for node in self.spec.spare if self._joined_marker(node).exists())
        return (*self.spec.nodes, *spares)

    def join(self, node: str) -> None:
        """Join a spare, with the kubeadm and kubelet of the cluster's present version."""
        if node not in self.spec.spare or node in self.nodes:
            raise InputError(f"{node!r} is not a waiting spare. Name it in the Spec's `spare`.")
        sponsors = [n for n in filter(is_control_plane, self.nodes) if self._machine(n).is_on]
        if not sponsors:
            raise LabError("Every control-plane node is off. Power one on first.")
        bootstrap.install_cluster_version(self, node)
        bootstrap.join(self, node, sponsors[0])
        write(self._joined_marker(node), "")
        bootstrap.wait_until_ready(self, [node])

    def cut_power(self, node: str) -> None:
        """End every process at once. The machine falls silent and keeps its disk."""
        if not self._machine(node).is_on:
            raise LabError(f"{node} is off already. Power it on first.")
        self._machine(node).cut_power()

    def power_on(self, node: str) -> None:
        """Boot a machine, and wait until SSH and containerd answer."""
        if self._machine(node).is_on:
            raise LabError(f"{node} is on already. Cut its power first.")
        self._machine(node).power_on()

        def booting() -> str | None:
            state = self.ssh(node, "systemctl is-active containerd", check=False)
            return None if state == "active\n" else f"{node} to boot"

        wait_for(booting, seconds=300)

    def _boot(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True)
        images.publish(self.spec, self.binaries_dir)
        if self.spec.packaged:
            packages.publish(self)
        (self.folder / "bin").mkdir()
        (self.folder / "bin/kubectl").symlink_to(programs_of(self.spec.version) / "kubectl")
        hub.start(self.spec, self.folder, self.binaries_dir)
        key = new_ssh_key(self.ssh_key)
        self._trust({name: self._machine(name).create(key) for name in self.spec.machines})

        def start(machine: str) -> None:
            self.power_on(machine)
            if self.spec.bastion:
                bastion.admit_sudo_user(self, machine, key)
            if self.spec.packaged and machine != BASTION_MACHINE:
                packages.install(self, machine, self.spec.version)
            if self.spec.kubespray:
                kubespray.link_certificates(self, machine)
            if is_control_plane(machine):
                for path, text in self.spec.files.items():
                    self.put(machine, path, text)

        with ThreadPoolExecutor(len(self.spec.machines)) as pool:
            list(pool.map(start, self.spec.machines))
        bootstrap.create_cluster(self)
        bootstrap.wait_until_ready(self, self.nodes)

    def _claim(self, *, booted: bool, owned: bool) -> None:
        owner = Process.find(os.getpid()) if owned else None
        Claim(self.spec, str(self.folder), booted, owner).write()

    def _machine(self, name: str) -> Machine:
        self._require_machine(name)
        return Machine(self.spec, self.folder / "machines" / name)

    def _joined_marker(self, node: str) -> Path:
        return self._machine(node).folder / "joined"
