"""Build what the mirror serves: container images and release binaries."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from kubehop.lab.build import conda, layers, oci
from kubehop.lab.build.cache import cached
from kubehop.lab.build.catalog import OLD_ETCD_TAG, PATCHED_ETCD_TAG, served_images
from kubehop.lab.build.programs import COMPONENTS, NODE_PROGRAMS, programs_of
from kubehop.lab.build.rootfs import LIBRARIES, node_root
from kubehop.lab.files import TEMPLATES, write
from kubehop.lab.shell import run
from kubehop.lab.spec import Spec

_OLD_ETCD = "3.4.16"
_SCRIPTS = TEMPLATES / "images"
_PROXY_TOOLS = ("/usr/sbin/xtables-nft-multi", "/usr/sbin/nft", "/usr/sbin/conntrack")
# Needed by some Go binaries and by iptables' extensions, though none of those tools links to them.
_MORE_LIBRARIES = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2")


def release_path(version: str) -> str:
    return f"release/v{version}/bin/linux/amd64"


def publish(spec: Spec, site: Path) -> None:
    """Fill `site` from the cache, building what the cache lacks."""
    common = _common_images()
    entries = [common, *(_release(version, common) for version in spec.versions)]
    if spec.real_etcd:
        entries.append(_other_etcds(common))
    for entry in entries:
        shutil.copytree(entry, site, copy_function=_link_if_large, dirs_exist_ok=True)
    store = oci.ImageStore(site)
    for name, program, tag in served_images(spec):
        # The lab has one build of most programs, which stands in for each of their tags.
        store.tag(f"{program}:{tag}" if store.has(f"{program}:{tag}") else program, name)


def _link_if_large(source: str, target: str) -> None:
    """Digests and tags are copied, so that a test may spoil one and not the cache."""
    if Path(source).stat().st_size > 2**20:
        Path(target).hardlink_to(source)
    else:
        shutil.copy(source, target)


def _recipe() -> list[bytes]:
    sources = (Path(__file__), Path(oci.__file__), *sorted(_SCRIPTS.iterdir()))
    return [source.read_bytes() for source in sources]


def _common_images() -> Path:
    """Build the images of which the lab has one build. Only busybox has a shell on its PATH."""
    root, coredns = node_root(), conda.coredns()

    def build(folder: Path) -> None:
        store = oci.ImageStore(folder)
        base = _base_layer(store, root)
        write(folder / "base-layer.json", json.dumps(base))
        etcd = {f"/usr/local/bin/{name}": root / "usr/bin" / name for name in ("etcd", "etcdctl")}
        pause = {"/pause": _SCRIPTS / "pause"}
        dns = {"/coredns": _SCRIPTS / "start-coredns", "/lab/coredns": coredns}
        applets = set(run("chroot", root, "busybox", "--list").split()) - {"busybox"}
        for_scripts = _busybox_layer(store, root, "/lab", ("sh", "grep", "sleep"))
        store.add_image("busybox", [base, _busybox_layer(store, root, "/bin", applets)], Cmd=["sh"])
        store.add_image("etcd", [base, store.add_layer(etcd)])
        store.add_image("pause", [for_scripts, store.add_layer(pause)], Entrypoint=["/pause"])
        dns_layers = [base, for_scripts, store.add_layer(dns)]
        store.add_image("coredns", dns_layers, Entrypoint=["/coredns"])

    return cached("images", (root.name, coredns.parent.name, _recipe()), build)


def _other_etcds(common: Path) -> Path:
    """Build the images of an older and a newer etcd than the nodes' own."""
    folders = {
        OLD_ETCD_TAG: conda.program("etcd", _OLD_ETCD),
        # The newest 3.5 that Debian has stands in for the required patch.
        PATCHED_ETCD_TAG: layers.testing("etcd-server", "etcd-client") / "usr/bin",
    }

    def build(folder: Path) -> None:
        store = oci.ImageStore(folder)
        base = json.loads((common / "base-layer.json").read_text())
        for tag, programs in folders.items():
            files = {f"/usr/local/bin/{path.name}": path for path in programs.glob("etcd*")}
            store.add_image(f"etcd:{tag}", [base, store.add_layer(files)])

    return cached("etcd-images", (folders, common.name), build)


def _release(version: str, common: Path) -> Path:
    programs = programs_of(version)

    def build(folder: Path) -> None:
        store = oci.ImageStore(folder)
        base = json.loads((common / "base-layer.json").read_text())
        for name in COMPONENTS:
            layer = store.add_layer({f"/usr/local/bin/{name}": programs / name})
            store.add_image(f"{name}:v{version}", [base, layer])
        downloads = folder / release_path(version)
        for name in (*NODE_PROGRAMS, *COMPONENTS):
            with (programs / name).open("rb") as file:
                write(downloads / f"{name}.sha256", hashlib.file_digest(file, "sha256").hexdigest())
            (downloads / name).hardlink_to(programs / name)

    return cached(f"release-{version}", (programs.name, common.name), build)


def _base_layer(store: oci.ImageStore, root: Path) -> oci.Descriptor:
    """Copy libc and the tools that kube-proxy calls out of the node image."""
    linked = re.findall(r"(/\S+) \(0x", run("chroot", root, "ldd", *_PROXY_TOOLS))
    extensions = [f"xtables/{path.name}" for path in (root / LIBRARIES / "xtables").iterdir()]
    loaded = [f"/{LIBRARIES}/{name}" for name in (*_MORE_LIBRARIES, *extensions)]
    paths = sorted({*_PROXY_TOOLS, *linked, *loaded})
    # Resolved inside the image, where its absolute symlinks mean what they say.
    targets = run("chroot", root, "realpath", *paths).splitlines()
    files = {path: root / target.lstrip("/") for path, target in zip(paths, targets, strict=True)}

    links = {
        f"/usr/sbin/{tool}{suffix}": "xtables-nft-multi"
        for tool in ("iptables", "ip6tables")
        for suffix in ("", "-save", "-restore")
    }
    return store.add_layer(files, links)


def _busybox_layer(
    store: oci.ImageStore, root: Path, folder: str, applets: Iterable[str]
) -> oci.Descriptor:
    links = {f"{folder}/{applet}": "busybox" for applet in applets}
    return store.add_layer({f"{folder}/busybox": root / "usr/bin/busybox"}, links)
