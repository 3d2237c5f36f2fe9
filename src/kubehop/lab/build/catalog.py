"""The names and tags under which the mirror serves images. Any other is not found."""

from collections.abc import Iterator

from kubehop.host.images import full_name
from kubehop.lab.build.mirror import REGISTRY
from kubehop.lab.build.programs import programs_of
from kubehop.lab.shell import run
from kubehop.lab.spec import Spec

PAUSE_IMAGE = f"{REGISTRY}/pause:3.10"
BUSYBOX_IMAGE = "busybox:1.37"
OLD_ETCD_TAG, PATCHED_ETCD_TAG = "3.4.13-0", "3.5.32-0"

_OLD_REGISTRY = "k8s.gcr.io"


def served_images(spec: Spec) -> Iterator[tuple[str, str, str]]:
    """Yield the full name, the program and the tag of each image.

    They are the ones that each release's kubeadm names, and any that the lab's config names.
    """
    yield full_name(BUSYBOX_IMAGE), *_program_and_tag(BUSYBOX_IMAGE)
    listed = [image for version in spec.versions for image in _kubeadms_images(version)]
    images = {("etcd", PATCHED_ETCD_TAG), *map(_program_and_tag, [PAUSE_IMAGE, *listed])}
    config = spec.cluster_config
    sections = {
        "etcd": (config.get("etcd") or {}).get("local") or {"imageTag": spec.etcd_tag},
        "coredns": config.get("dns") or {},
    }
    images |= {(name, tag) for name, each in sections.items() if (tag := each.get("imageTag"))}
    for program, tag in images:
        path = "coredns/coredns" if program == "coredns" else program
        for registry in (REGISTRY, _OLD_REGISTRY):
            yield f"{registry}/{path}:{tag}", program, tag
        own = sections.get(program, {}).get("imageRepository") or config.get("imageRepository")
        if own and own not in (REGISTRY, _OLD_REGISTRY):
            yield full_name(f"{own}/{program}:{tag}"), program, tag


def _kubeadms_images(version: str) -> list[str]:
    kubeadm = programs_of(version) / "kubeadm"
    return run(kubeadm, "config", "images", "list", f"--kubernetes-version=v{version}").split()


def _program_and_tag(image: str) -> tuple[str, str]:
    program, _, tag = image.rpartition("/")[2].partition(":")
    return program, tag
