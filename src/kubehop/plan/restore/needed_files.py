"""The paths that a control-plane node's static pods and kubelet use, wherever they lie."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from kubehop import yamlio
from kubehop.diff.named_files import ENCRYPTION_FLAG
from kubehop.diff.pods import host_path
from kubehop.diff.shapes.flags import parse_flags
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import STATIC_PODS
from kubehop.model.planning.restore import Files, Need
from kubehop.model.value import Document
from kubehop.plan.nodes.kubelet_unit import kubelet_command

_INPUT_FLAG = re.compile(r"--(.*(file|config|-certificate|-key))")
_OUTPUT_FLAGS = ("--audit-log-path", "--log-file", "--log-outputs", "--data-dir", "--wal-dir")
# The fields that name a file in kubeconfigs, and in the components' own kinds of config.
_INPUT_FIELDS = {
    *("certificate-authority", "client-certificate", "client-key", "tokenFile"),
    *("path", "kubeConfigFile", "kubeconfig", "caBundle", "clientCert", "clientKey"),
    *("caFile", "certFile", "keyFile", "cert-file", "key-file", "trusted-ca-file"),
}
_KUBELET_FLAGS = ("--client-ca-file", "--tls-cert-file", "--tls-private-key-file")
_KUBELET_FIELDS = ("clientCAFile", "tlsCertFile", "tlsPrivateKeyFile")
_PATH = re.compile(r"(?<![\w/.+-])(?:/[\w.@+-]+)+")
_LARGEST_CONFIG = 2**22

_SETTINGS = ("/etc", "/usr/local/etc")
# They lose their content at a boot, or are only written to.
_VOLATILE = ("/dev", "/proc", "/run", "/sys", "/tmp", "/var/log", "/var/run")
# The operating system keeps these, and an old copy would harm it.
_OF_THE_HOST = (
    *_VOLATILE,
    *("/bin", "/boot", "/lib", "/lib64", "/sbin", "/usr/bin", "/usr/lib", "/usr/lib64"),
    *("/usr/sbin", "/usr/share", "/etc/group", "/etc/hostname", "/etc/hosts", "/etc/localtime"),
    *("/etc/machine-id", "/etc/nsswitch.conf", "/etc/os-release", "/etc/passwd", "/etc/shadow"),
    *("/etc/resolv.conf", "/etc/timezone", "/etc/ssl/certs/ca-certificates.crt"),
    *("/etc/pki/ca-trust/extracted", "/etc/pki/tls/certs/ca-bundle.crt"),
)
# A pod that mounts one of these, or a folder above it, does not own what is inside.
_SHARED_FOLDERS = (
    *("/etc/ca-certificates", "/etc/cni/net.d", "/etc/kubernetes/manifests", "/etc/ssl/certs"),
    *("/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/systemd/system", "/usr/local/etc"),
    *("/usr/local/share/ca-certificates", "/var/lib/kubelet"),
)


class _Container(NamedTuple):
    pod: Document
    """With this container alone."""
    manifest: str
    title: str

    @property
    def spec(self) -> Document:
        own: Document = self.pod["spec"]["containers"][0]
        return own

    def on_host(self, path: str) -> str | None:
        outer = host_path(self.pod, self.spec["name"], posixpath.normpath(path))
        return posixpath.normpath(outer) if outer and outer.startswith("/") else None

    def role_of(self, path: str) -> Literal["input", "state"]:
        """Whether the container only reads that path, as far as its mounts tell."""
        over = [m for m in self.spec["volumeMounts"] if is_under(path, [m["mountPath"]])]
        mount = max(over, key=lambda each: len(each["mountPath"]))
        settings = any(is_under(each or "", _SETTINGS) for each in (path, self.on_host(path)))
        return "input" if mount.get("readOnly") or settings else "state"


def needs_of(node: Node, files: Files) -> list[Need]:
    """List what the manifests among `files` and the node's kubelet use.

    A file that names others is followed only if `files` holds it, so ask again after adding some.
    """
    needs = list(kubelet_needs(node, files))
    for path in files:
        folder, name = posixpath.split(path)
        if folder == layout.MANIFESTS and not name.startswith("."):
            # The kubelet does not run a file that is no pod either.
            with suppress(InputError, AttributeError, KeyError, TypeError):
                needs += list(_of_pod(path, files))
    return [
        need._replace(role="host") if is_under(need.path, _OF_THE_HOST) else need
        for need in dict.fromkeys(needs)
        if need.path.isprintable()
    ]


def kubelet_needs(node: Node, files: Files) -> Iterator[Need]:
    """List the kubelet's environment files, config and drop-ins, and the files that they name."""
    command = kubelet_command(node, files)
    for path in command.environment_files:
        yield Need(path, "the kubelet's unit", "input")
    if config := command.path("--config"):
        yield Need(config, "the kubelet's --config", "input", "file")
    if folder := command.path("--config-dir"):
        yield Need(folder, "the kubelet's --config-dir", "folder", "there")
    if not node.control_plane:
        return
    for flag in (*_KUBELET_FLAGS, "--image-credential-provider-config"):
        if path := command.path(flag):
            yield Need(path, f"the kubelet's {flag}", "input", "file")
    for field, value in _fields(_documents(files, config)):
        if field in _KUBELET_FIELDS:
            yield Need(_beside(config, value), f"{field} in {config}", "input", "file")


def is_under(path: str, folders: Iterable[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))


def _of_pod(path: str, files: Files) -> Iterator[Need]:
    pod = yamlio.load(files[path].data.decode("utf-8-sig", errors="replace"), path)
    name, spec = pod["metadata"]["name"], pod["spec"]
    kubeadms = path in map(layout.path_of, STATIC_PODS)
    if not kubeadms and name in STATIC_PODS:
        return  # A forgotten copy, whose files may be long gone.
    for own in (*(spec.get("initContainers") or ()), *spec["containers"]):
        alone = {"kind": "Pod", "spec": {"containers": [own], "volumes": spec.get("volumes")}}
        container = _Container(alone, path, own["name"] if kubeadms else f"the static pod {name!r}")
        yield from _of_container(container, files, kubeadms and own["name"] in STATIC_PODS)


def _of_container(container: _Container, files: Files, known: bool) -> Iterator[Need]:
    """List the paths that a container uses.

    `known` is for kubeadm's components, whose flags and config fields are understood.
    """
    words = list(
        map(str, (*(container.spec.get("command") or ()), *(container.spec.get("args") or ())))
    )
    flags = parse_flags(words)
    outputs = {
        posixpath.normpath(path)
        for flag in _OUTPUT_FLAGS
        for path in _PATH.findall(" ".join(flags.get(flag, ())))
    }
    followed: set[tuple[str, bool]] = set()

    def follow(inner: str, by: str, required: bool) -> Iterator[Need]:
        inner = posixpath.normpath(inner)
        outer = container.on_host(inner)
        if not outer or inner in outputs or (inner, required) in followed:
            return
        followed.add((inner, required))
        role = "input" if required else container.role_of(inner)
        yield Need(outer, by, role, "file" if required else None)
        if required:
            yield from follow_fields(inner, outer, by)
        if role == "input":
            for path in _PATH.findall(_text(files, outer)):
                yield from follow(path, outer, False)

    def follow_fields(inner: str, outer: str, by: str) -> Iterator[Need]:
        for field, value in _fields(_documents(files, outer)):
            if field in _INPUT_FIELDS:
                yield from follow(_beside(inner, value), f"{field} in {outer}", True)
            elif field == "endpoint" and by.endswith(ENCRYPTION_FLAG):
                socket = container.on_host(_socket_of(value))
                if socket:
                    yield Need(socket, outer, "host", "socket")

    for flag, values in flags.items():
        if not (known and _INPUT_FLAG.fullmatch(flag)):
            continue
        for value in values:
            # --tls-sni-cert-key is CERTIFICATE,KEY:NAMES.
            for path in value.partition(":")[0].split(","):
                yield from follow(path, f"{container.title}'s {flag}", True)
    settings = [str(each.get("value")) for each in container.spec.get("env") or ()]
    for path in _PATH.findall(" ".join([*words, *settings])):
        yield from follow(path, container.title, False)
    for mount in container.spec.get("volumeMounts") or ():
        written = any(is_under(output, [mount["mountPath"]]) for output in outputs)
        yield from _of_mount(container, mount, known, written)
        yield from follow(mount["mountPath"], f"a volume of {container.title}", False)


def _of_mount(container: _Container, mount: Document, known: bool, written: bool) -> Iterator[Need]:
    inner, by = mount["mountPath"], f"a volume of {container.title}"
    if not (outer := container.on_host(inner)):
        return
    volume = next(v for v in container.pod["spec"]["volumes"] if v["name"] == mount["name"])
    kind = volume["hostPath"].get("type") or ""
    # What is created at need comes up empty, which will do only where nothing was kept.
    expendable = written or kind == "DirectoryOrCreate" or is_under(outer, _VOLATILE)
    if not expendable or kind in ("File", "Directory", "Socket"):
        yield Need(outer, by, "host", "file" if kind.startswith("File") else "there")
    shared = any(is_under(folder, [outer]) for folder in _SHARED_FOLDERS)
    settings = is_under(inner, _SETTINGS) or is_under(outer, _SETTINGS)
    if settings and not (known or shared or written):
        yield Need(outer, by, "folder")
    if not known and not mount.get("readOnly"):
        yield Need(outer, by, "host", served_from=container.manifest)


def _socket_of(endpoint: str) -> str:
    """Return the path of a unix:// endpoint. Empty for an abstract socket, which is no file."""
    match = re.fullmatch(r"unix://(/[^@].*)", endpoint)
    return match[1] if match else ""


def _beside(config: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(config), path))


def _text(files: Files, path: str) -> str:
    data = files[path].data if path in files else b""
    return data.decode("utf-8-sig", errors="replace") if len(data) <= _LARGEST_CONFIG else ""


def _documents(files: Files, path: str) -> list[object]:
    try:
        return yamlio.load_all(_text(files, path), path)
    except InputError:  # Such as a certificate.
        return []


def _fields(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield every text in a document that is not empty, with the key that it stands under."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _fields(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, key)
    elif isinstance(value, str) and value:
        yield key, value
