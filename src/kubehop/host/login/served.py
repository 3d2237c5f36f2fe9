"""The certificate that a port serves, over any pair of streams."""

import ssl
from contextlib import suppress
from typing import Protocol

from kubehop.errors import UnreachableError
from kubehop.host.login.shell_host import CHUNK, Reader

HANDSHAKE_SECONDS = 10


class _Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...
    def close(self) -> None: ...


async def peer_certificate(reader: Reader, writer: _Writer) -> bytes | None:
    # The caller judges the certificate, and nothing is sent to its holder.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing)
    try:
        while True:
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
                writer.write(outgoing.read())
                return tls.getpeercert(binary_form=True)
            writer.write(outgoing.read())
            if data := await reader.read(CHUNK):
                incoming.write(data)
            else:
                incoming.write_eof()
    finally:
        writer.close()


def no_certificate(node: str, address: str, port: int, reason: str) -> UnreachableError:
    return UnreachableError(
        f"{node}: no certificate from {address!r}, port {port}: {reason}. "
        "Check that the component is running."
    )
