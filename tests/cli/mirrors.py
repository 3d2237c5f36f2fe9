"""Folders that are laid out like a mirror of Kubernetes binaries."""

import hashlib

import pytest

from kubehop.kubeadm.images import local_architecture

INSTALLED = ["kubeadm", "kubectl", "kubelet"]
ASKED = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]


def mirror_of(folder, versions, architectures, releases=None):
    """Each file holds its own path. With `releases`, this machine's kubeadm runs the real one."""
    for version in versions:
        for arch in {*architectures, local_architecture()}:
            place = folder / f"release/v{version}/bin/linux/{arch}"
            place.mkdir(parents=True)
            files = {name: str(place / name) for name in INSTALLED + ASKED}
            if releases and arch == local_architecture():
                files["kubeadm"] = f'#!/bin/sh\nexec {releases[version]}/kubeadm "$@"\n'
            for name, text in files.items():
                (place / name).write_text(text)
                (place / f"{name}.sha256").write_text(hashlib.sha256(text.encode()).hexdigest())
    return folder


@pytest.fixture(scope="module")
def releases(binaries):
    """Found before a test moves HOME, where their cache is."""
    return {version: binaries(version) for version in ("1.31.4", "1.32.3", "1.33.4")}
