"""Read one node's files, processes and certificates."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.machine import Binary, Certificate, File, Machine, Process
from kubehop.model.version import Version

MAX_FILE = 2 * 2**20


async def inspect(host: Host, certificates_dir: str) -> Machine:
    result = await host.run(script("stuck", "inspect"), certificates_dir)
    records: dict[bytes, list[list[bytes]]] = defaultdict(list)
    try:
        for kind, *fields in map(bytes.split, result.stdout.splitlines()):
            records[kind].append(list(map(_decoded, fields)))
        return _machine(records, host.name)
    except (ValueError, IndexError):
        raise RefusedError(
            f"{host.name}: kubehop cannot read its output. Install GNU coreutils there."
        ) from None


async def file_digests(host: Host, paths: Collection[str]) -> dict[str, str]:
    """Return each file's SHA-256, or `absent`. The files stay on the node: some hold keys."""
    if not paths:
        return {}
    result = await host.run(script() + '\nfor path; do digest "$path"; done', *paths)
    return dict(zip(paths, result.text.split(), strict=False))


def read_certificate(certificate: x509.Certificate) -> Certificate:
    names: list[str] = []
    with suppress(x509.ExtensionNotFound):
        extension = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        names = [str(name.value) for name in extension.value]
    subject = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return Certificate(
        subject=str(subject[0].value) if subject else "",
        expires=certificate.not_valid_after_utc,
        names=tuple(names),
        digest=certificate.fingerprint(SHA256()).hex(),
    )


def _decoded(field: bytes) -> bytes:
    return field[1:] if field.startswith(b"=") else base64.b64decode(field[1:])


def _machine(records: dict[bytes, list[list[bytes]]], node: str) -> Machine:
    certificates = {}
    for name, pem in records[b"certificate"]:
        with suppress(ValueError):  # Whoever needs it reports it as missing.
            certificates[_text(name)] = read_certificate(x509.load_pem_x509_certificate(pem))
    serving = certificates.pop("kubelet-serving", None)
    return Machine(
        files={
            _text(path): _file(f"{node}:{_text(path)}", int(modified), content)
            for path, modified, content in records[b"file"]
        },
        binaries={
            _text(name): Binary(_text(path), _version(version), *_owner(_text(path), records))
            for name, path, version in records[b"binary"]
        },
        staged=tuple(_text(path) for [path] in records[b"staged"]),
        processes={
            _text(name): Process(
                int(pid), tuple(_text(argv).split("\0")[:-1]), _version(version), int(start)
            )
            for name, pid, start, version, argv in records[b"process"]
        },
        certificates=certificates,
        signers=tuple(_text(name) for [name] in records[b"signer"]),
        servers={_text(name): _text(server) for name, server in records[b"server"]},
        resolved=bool(records[b"resolved"]),
        job="".join(last_lines(_text(title), 1) for [title] in records[b"job"]),
        stuck="".join(last_lines(_text(title), 1) for [title] in records[b"stuck"]),
        kubelet_serving=serving,
        missing_tools=tuple(_text(tool) for [tool] in records[b"lacks"]),
        hostname="".join(_text(name) for [name] in records[b"hostname"]),
    )


def _owner(path: str, records: dict[bytes, list[list[bytes]]]) -> tuple[str, str]:
    """Return a file's package and its manager. dpkg adds architectures and diversion lines."""
    line = re.compile(rf"^([\w.+-]+)[:,].* {re.escape(path)}$", re.MULTILINE)
    for manager, listing in records[b"owners"]:
        if match := line.search(_text(listing)):
            return match[1], _text(manager)
    return "", ""


def _file(source: str, modified: int, content: bytes) -> File:
    if len(content) > MAX_FILE:
        raise RefusedError(f"{source} is over {MAX_FILE // 2**20} MiB. Move it elsewhere.")
    return File(_text(content), hashlib.sha256(content).hexdigest(), modified)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _version(output: bytes) -> Version | None:
    match = re.search(r"v\d+\.\d+\.\d+", _text(output))
    return Version.reported(match[0]) if match else None
