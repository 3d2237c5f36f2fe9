"""Whether an encryption config can read a snapshot, and the keys to add where it cannot."""

import base64
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from kubehop import yamlio
from kubehop.diff.named_files import ENCRYPTION_FLAG
from kubehop.diff.pods import flags, host_path
from kubehop.errors import InputError
from kubehop.model.finding import Finding
from kubehop.model.layout import APISERVER
from kubehop.model.restore import FilePlan, Member, SavedFile
from kubehop.model.value import Document

_OBJECT_STARTS = (b"k8s\0", b'{"', b"\xd9\xd9\xf7")  # Protobuf, JSON and CBOR.


class Key(NamedTuple):
    provider: str
    name: str
    secret: str = ""
    """In base64. A KMS provider has none."""


class Lock(NamedTuple):
    """What some objects of a snapshot are encrypted with."""

    provider: str
    name: str
    opened_by: frozenset[Key]


def encryption_config_path(member: Member) -> str | None:
    manifest = member.manifests[APISERVER]
    inside = flags(manifest, APISERVER).get(ENCRYPTION_FLAG)
    path = host_path(manifest, APISERVER, posixpath.normpath(inside)) if inside else None
    return path and posixpath.normpath(path)


def keys_in(config: SavedFile | None) -> set[Key]:
    """Empty for a file that the API server would not take either."""
    with suppress(InputError, AttributeError, LookupError, TypeError):
        return set(_keys(_document(config))) if config else set()
    return set()


def locks_on(objects: Iterable[tuple[bytes, bytes]], keys: Collection[Key]) -> dict[Lock, str]:
    """Try the keys on every object, since one name may stand for several secrets.

    Each lock comes with the etcd key of one object that has it.
    """
    locks: dict[Lock, str] = {}
    for path, value in objects:
        provider, _, rest = value.removeprefix(b"k8s:enc:").partition(b":")
        name, _, sealed = rest.partition(b":")[2].partition(b":")  # After the version.
        label = provider.decode(errors="replace"), name.decode(errors="replace")
        fitting = (key for key in keys if key[:2] == label and _opens(key, path, sealed))
        locks.setdefault(Lock(*label, frozenset(fitting)), path.decode(errors="replace"))
    return locks


def plan_keys(member: Member, config: SavedFile | None, locks: Mapping[Lock, str]) -> FilePlan:
    """Add to a member's config the keys that it lacks and others have, and name the rest."""
    path, own = encryption_config_path(member), keys_in(config)
    added, findings = [], []
    for lock, example in locks.items():
        if own & lock.opened_by:
            continue
        # A KMS provider is more than a key: it needs its socket and a mount.
        if own and (spare := sorted(key for key in lock.opened_by if key.secret)):
            added.append(spare[0])
            continue
        message = (
            f"The snapshot's {example!r} is encrypted with the {lock.provider} key {lock.name!r}, "
            "which the restored API server would not have."
        )
        fix = "Use another backup."
        if own and lock.provider != "kms":
            fix = f"Add that key to {path} on one control-plane node, or use another backup."
        findings.append(Finding("UnreadableData", member.node, message, fix, waivable=True))
    if not (added and config and path):
        return FilePlan(findings=tuple(findings))
    notes = (f"The snapshot needs the key {key.name!r} too, so {path} gets it" for key in added)
    return FilePlan({path: _with_keys(config, added)}, (path,), tuple(notes), tuple(findings))


def _with_keys(config: SavedFile, keys: Iterable[Key]) -> SavedFile:
    """Add providers at the end of each list, where they decrypt and never encrypt."""
    document = _document(config)
    added = [{key.provider: {"keys": [{"name": key.name, "secret": key.secret}]}} for key in keys]
    for entry in document["resources"]:
        entry["providers"] = [*entry["providers"], *added]
    return config._replace(data=yamlio.dump(document).encode())


def _document(config: SavedFile) -> Document:
    return yamlio.load(config.data.decode("utf-8-sig", errors="replace"), "the encryption config")


def _keys(document: Document) -> Iterator[Key]:
    for entry in document["resources"]:
        for provider in entry["providers"]:
            for kind, settings in provider.items():
                if kind == "kms":
                    yield Key(kind, str(settings["name"]))
                for key in (settings or {}).get("keys") or ():
                    yield Key(kind, str(key["name"]), str(key["secret"]))


def _opens(key: Key, path: bytes, sealed: bytes) -> bool:
    """Decrypt with an AES key. Any other is taken by its name."""
    try:
        secret = base64.b64decode(key.secret)
        if key.provider == "aescbc":
            decryptor = Cipher(algorithms.AES(secret), modes.CBC(sealed[:16])).decryptor()
            return decryptor.update(sealed[16:32]).startswith(_OBJECT_STARTS)
        if key.provider == "aesgcm":
            AESGCM(secret).decrypt(sealed[:12], sealed[12:], path)
    except (ValueError, InvalidTag):
        return False
    return True
