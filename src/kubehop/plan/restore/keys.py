"""Whether an encryption config can read a snapshot, and the keys to add where it cannot."""

import base64
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from kubehop import yamlio
from kubehop.config.encryption import EncryptionConfig, read_encryption_config, written_with
from kubehop.diff.named_files import ENCRYPTION_FLAG
from kubehop.diff.pods import flags, host_path
from kubehop.errors import InputError
from kubehop.model.cluster.encryption import EncryptionKey
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.restore import FilePlan, Member, SavedFile

_SOURCE = "the encryption config"


def encryption_config_path(member: Member) -> str | None:
    manifest = member.manifests[APISERVER]
    inside = flags(manifest, APISERVER).get(ENCRYPTION_FLAG)
    path = host_path(manifest, APISERVER, posixpath.normpath(inside)) if inside else None
    return path and posixpath.normpath(path)


def keys_in(file: SavedFile | None) -> EncryptionConfig:
    """Read a saved config. One that the API server would not take either has no keys."""
    with suppress(InputError):
        if file:
            return read_encryption_config(_text(file), _SOURCE)
    return EncryptionConfig({}, {})


def keys_needed(
    objects: Iterable[tuple[bytes, bytes]], configs: Sequence[EncryptionConfig]
) -> dict[EncryptionKey, str]:
    """Find the keys that encrypted objects need, each with the etcd key of one such object."""
    needed: dict[EncryptionKey, str] = {}
    for path, value in objects:
        needed.setdefault(written_with(value, configs), path.decode(errors="replace"))
    return needed


def plan_keys(
    member: Member,
    file: SavedFile | None,
    needed: Mapping[EncryptionKey, str],
    configs: Sequence[EncryptionConfig],
) -> FilePlan:
    """Add to a member's config the keys that it lacks and others have, and name the rest."""
    path = encryption_config_path(member)
    own = {key for keys in keys_in(file).keyring.values() for key in keys}
    # A KMS provider is not among these: it is more than a key, and needs its socket and a mount.
    secrets = {key: secret for config in configs for key, secret in config.secrets.items()}
    added, findings = {}, []
    for key, example in needed.items():
        if key in own:
            continue
        if own and key in secrets:
            added[key] = secrets[key]
            continue
        message = (
            f"The snapshot's {example!r} is encrypted with {key}, which the restored API server "
            "would not have."
        )
        fix = "Use another backup."
        if own and key.provider != "kms":
            fix = f"Add that key to {path} on one control-plane node, or use another backup."
        findings.append(checks.UNREADABLE_DATA.blocker(member.node, message, fix))
    if not (added and file and path):
        return FilePlan(findings=tuple(findings))
    notes = (f"The snapshot needs the key {key.name!r} too, so {path} gets it" for key in added)
    return FilePlan({path: _with_keys(file, added)}, (path,), tuple(notes), tuple(findings))


def _with_keys(file: SavedFile, secrets: Mapping[EncryptionKey, bytes]) -> SavedFile:
    """Add providers at the end of each list, where they decrypt and never encrypt."""
    document = yamlio.load(_text(file), _SOURCE)
    added = [
        {key.provider: {"keys": [{"name": key.name, "secret": base64.b64encode(secret).decode()}]}}
        for key, secret in secrets.items()
    ]
    for entry in document["resources"]:
        entry["providers"] = [*entry["providers"], *added]
    return file._replace(data=yamlio.dump(document).encode())


def _text(file: SavedFile) -> str:
    return file.data.decode("utf-8-sig", errors="replace")
