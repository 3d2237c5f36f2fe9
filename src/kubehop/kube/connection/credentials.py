"""A kubeconfig's user and cluster, turned into request headers and a TLS context."""

import asyncio
import base64
import os
import re
import ssl
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from kubehop.errors import InputError, RefusedError
from kubehop.kube.connection.kubeconfig import Context, Plugin
from kubehop.yamlio import read_text

_PLUGIN_SECONDS = 300  # Long enough to log in through a browser.


class PluginError(RefusedError):
    """A credential plugin ran and gave no credential. Its identity provider may be back soon."""


@dataclass(frozen=True)
class Credentials:
    tls: ssl.SSLContext
    headers: list[tuple[str, str]] = field(repr=False)
    expires: datetime | None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires.astimezone(UTC) <= datetime.now(UTC)


class _Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _Issued


class _NamedContext(ssl.SSLContext):
    """A TLS context for one server name. httpx's own option for it is lost behind a proxy."""

    server_name: str | None = None

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        name = self.server_name or server_hostname
        return super().wrap_bio(incoming, outgoing, server_side, name, session)


async def obtain(context: Context) -> Credentials:
    user = context.user
    issued = await _run_plugin(user.exec, context) if user.exec else _Issued()
    tls = _trust(context)
    certificate = issued.client_certificate_data or _pem(
        user.client_certificate_data, user.client_certificate, context
    )
    if certificate:
        key = issued.client_key_data or _pem(user.client_key_data, user.client_key, context)
        _present(tls, f"{certificate}\n{key}", context)
    headers = [("Impersonate-User", user.as_user)] if user.as_user else []
    headers += [("Impersonate-Group", group) for group in user.as_groups or ()]
    token = (issued.token or _stored_token(context)).strip()
    if token and context.cluster.server.startswith("https:"):
        headers.append(("Authorization", f"Bearer {token}"))
    # httpx would quote a malformed header in its error.
    if not all(re.fullmatch("[ -~]+", value) for _, value in headers):
        raise InputError(
            f"{context.source}: the token or user name is not plain ASCII. Correct it."
        )
    return Credentials(tls, headers, issued.expiration_timestamp)


def _stored_token(context: Context) -> str:
    user = context.user
    if user.token_file:
        return read_text(Path(user.token_file))
    provided = user.auth_provider.config if user.auth_provider else None
    return user.token or (provided or {}).get("id-token", "")


def _pem(data: str | None, file: str | None, context: Context) -> str:
    try:
        if data:
            return base64.b64decode(data).decode()
        return read_text(Path(file)) if file else ""
    except ValueError:
        raise InputError(
            f"{context.source}: an embedded certificate or key is not PEM in base64. "
            "Copy the kubeconfig again."
        ) from None


def authority_of(context: Context) -> str:
    """Return the CAs that a context trusts, as PEM. Empty if it names none."""
    cluster = context.cluster
    return _pem(cluster.certificate_authority_data, cluster.certificate_authority, context)


def _trust(context: Context) -> ssl.SSLContext:
    tls = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.server_name = context.cluster.tls_server_name
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A cluster's CA may be an intermediate.
    if context.cluster.insecure_skip_tls_verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := authority_of(context):
        try:
            tls.load_verify_locations(cadata=authority.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError):
            raise InputError(
                f"{context.source}: the certificate authority is not a PEM certificate. "
                "Copy the kubeconfig again."
            ) from None
    else:
        tls.load_default_certs()
    return tls


def _present(tls: ssl.SSLContext, pair: str, context: Context) -> None:
    # The ssl module reads keys only from files. This one is private, and gone at once.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(pair)
        file.flush()
        try:
            tls.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            raise InputError(
                f"{context.source}: the client certificate and key are damaged, locked or not a "
                "pair. Copy the kubeconfig again."
            ) from None


async def _run_plugin(plugin: Plugin, context: Context) -> _Issued:
    named = f"{context.source}: the credential plugin {plugin.command!r}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin) and sys.stdin.isatty()
    environment = {**os.environ, **{item.name: item.value for item in plugin.env or ()}}
    environment["KUBERNETES_EXEC_INFO"] = _request(plugin, context, interactive)
    try:
        # Its stderr is the operator's, as under kubectl: that is where it asks them to log in.
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args or (),
            env=environment,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = plugin.install_hint or "Install it, or correct the kubeconfig."
        raise InputError(f"{named} cannot be run: {error.strerror}. {hint}") from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _PLUGIN_SECONDS)
    except TimeoutError:
        raise RefusedError(f"{named} did not finish. Log in with kubectl first.") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise PluginError(f"{named} failed with status {process.returncode}. Log in again.")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.DecodeError:
        raise PluginError(f"{named} printed no ExecCredential. Try it with kubectl.") from None


def _request(plugin: Plugin, context: Context, interactive: bool) -> str:
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        cluster = msgspec.to_builtins(context.cluster)
        cluster["certificate-authority"] = None
        cluster["certificate-authority-data"] = authority_of(context).encode()
        spec["cluster"] = {key: value for key, value in cluster.items() if value}
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(request).decode()
