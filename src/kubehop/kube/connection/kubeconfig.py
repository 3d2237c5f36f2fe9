"""Reads a kubeconfig as kubectl does, but never guesses a server and never writes."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model.layout import SERVICE_ACCOUNT
from kubehop.model.value import Document

T = TypeVar("T")


class NoKubeconfigError(InputError):
    """No file is there, as before a cluster is created."""


class Cluster(msgspec.Struct, rename="kebab"):
    server: str
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None


class Variable(msgspec.Struct):
    name: str
    value: str


class Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    interactive_mode: str | None = None
    provide_cluster_info: bool = False


class AuthProvider(msgspec.Struct):
    config: dict[str, str] | None = None


class User(msgspec.Struct, rename="kebab"):
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None
    token: str | None = None
    token_file: str | None = msgspec.field(default=None, name="tokenFile")
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str | None = msgspec.field(default=None, name="as")
    as_groups: list[str] | None = None


class _ContextEntry(msgspec.Struct):
    cluster: str
    user: str | None = None


@dataclass(frozen=True)
class Context:
    """One context's cluster and user. Their paths are absolute."""

    source: str
    cluster: Cluster = field(repr=False)
    user: User = field(repr=False)


def read_kubeconfig(path: Path | None, context: str | None) -> Context:
    """Read a context from `path`, else from the files in $KUBECONFIG, else ~/.kube/config."""
    merged = _Merged(_existing([path] if path else default_files()))
    name = context or merged.current_context
    if not name:
        raise InputError(
            f"{merged.source} sets no current context. "
            f"Choose one with --context; it has {merged.names('context')}."
        )
    chosen = merged.entry("context", name, _ContextEntry)
    cluster = merged.entry("cluster", chosen.cluster, Cluster)
    user = merged.entry("user", chosen.user, User) if chosen.user else User()
    if "://" not in cluster.server:
        cluster.server = f"https://{cluster.server}"
    if not _is_http_url(cluster.server):
        raise InputError(
            f"{merged.source}: the server of cluster {chosen.cluster!r} is not a usable URL. "
            "Write it as https://HOST:PORT."
        )
    return Context(f"{merged.source} (context {name!r})", cluster, user)


def context_names(path: Path | None) -> list[str]:
    """List the contexts that can be chosen. An empty name would choose the current one."""
    merged = _Merged(_existing([path] if path else default_files()))
    if not (names := list(filter(None, merged.listed("context")))):
        raise InputError(f"{merged.source} has no context. Pass another file with --kubeconfig.")
    return names


def service_account() -> Context:
    """Return the context of the pod that kubehop runs in. Its address needs no DNS."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not host or not port:
        raise InputError("--in-cluster works only in a pod. Leave it out, and pass --kubeconfig.")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=f"{SERVICE_ACCOUNT}/ca.crt")
    return Context(
        "the pod's service account", cluster, User(token_file=f"{SERVICE_ACCOUNT}/token")
    )


def default_files() -> list[Path]:
    listed = [Path(part) for part in os.environ.get("KUBECONFIG", "").split(os.pathsep) if part]
    return listed or [Path.home() / ".kube" / "config"]


def _existing(wanted: list[Path]) -> list[Path]:
    if not (existing := [file for file in wanted if not _is_absent(file)]):
        raise NoKubeconfigError(
            f"There is no kubeconfig at {', '.join(map(str, wanted))}. "
            "Pass --kubeconfig, or set KUBECONFIG."
        )
    return existing


def _is_absent(file: Path) -> bool:
    """A file that cannot be looked at may exist. Reading it gives the reason."""
    try:
        file.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


class _Merged:
    """Several files as one. The first to define a name, or the current context, wins."""

    def __init__(self, files: list[Path]) -> None:
        self.source = ", ".join(map(str, files))
        self.current_context = ""
        self._entries: dict[tuple[str, str], tuple[Path, object]] = {}
        for file in files:
            for document in yamlio.load_all(yamlio.read_text(file), str(file), strict=True)[:1]:
                self._add(document, file)
        if not self._entries:
            raise InputError(
                f"{self.source} is empty or is not a kubeconfig. Pass one with --kubeconfig, such "
                "as a copy of a control-plane node's /etc/kubernetes/admin.conf."
            )

    def _add(self, document: object, file: Path) -> None:
        config = _convert(document, Document, file, "the file")
        self.current_context = self.current_context or str(config.get("current-context") or "")
        for kind in ("context", "cluster", "user"):
            for item in _convert(config.get(f"{kind}s") or [], list[Document], file, f"{kind}s"):
                if isinstance(item.get("name"), float):  # 1.30 would become 1.3.
                    raise InputError(
                        f"{file}: YAML reads a {kind}'s name as the number {item['name']}. "
                        "Put it in quotes."
                    )
                self._entries.setdefault((kind, str(item.get("name"))), (file, item.get(kind)))

    def listed(self, kind: str) -> list[str]:
        return [name for of, name in self._entries if of == kind]

    def names(self, kind: str) -> str:
        return ", ".join(map(repr, self.listed(kind))) or "none"

    def entry(self, kind: str, name: str, struct: type[T]) -> T:
        if (kind, name) not in self._entries:
            raise InputError(
                f"{self.source} has no {kind} {name!r}; it has {self.names(kind)}. "
                "Check --kubeconfig and --context."
            )
        file, body = self._entries[kind, name]
        entry = _convert(body or {}, struct, file, f"{kind} {name!r}")
        _anchor_paths(entry, file.absolute().parent)
        return entry


def _convert(value: object, struct: type[T], file: Path, what: str) -> T:
    try:
        return msgspec.convert(value, struct)
    except msgspec.ValidationError as error:  # It names types and fields, never values.
        raise InputError(f"{file}: {what} is malformed: {error}. Correct the kubeconfig.") from None


def _anchor_paths(entry: object, folder: Path) -> None:
    """Make an entry's paths absolute. A relative path starts at the file that holds it."""
    for name in ("certificate_authority", "client_certificate", "client_key", "token_file"):
        if path := getattr(entry, name, None):
            setattr(entry, name, str(folder / path))
    if isinstance(entry, User) and entry.exec and os.sep in entry.exec.command:
        entry.exec.command = str(folder / entry.exec.command)
