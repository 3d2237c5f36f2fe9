"""The encryption config at each stage, made from the one that the rotation began with."""

import base64
import secrets
from datetime import datetime
from typing import Literal

from kubehop import yamlio
from kubehop.diff.comments import with_comments
from kubehop.model.value import Document

Place = Literal["absent", "last", "first", "alone"]
"""Where the new key stands among the providers. The first one writes, and all of them read."""

UNENCRYPTED = """\
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - identity: {}
"""
"""Stands for the config of a cluster that has none."""
_OWN_KEYS = ("aescbc", "aesgcm", "secretbox")
_IDENTITY: Document = {"identity": {}}


def new_key(now: datetime) -> str:
    """Return an entry of `keys`, as YAML."""
    secret = base64.b64encode(secrets.token_bytes(32)).decode()
    return yamlio.dump({"name": f"key-{now:%Y%m%d-%H%M%S}", "secret": secret})


def turns_on(text: str) -> bool:
    """Whether nothing is encrypted by this config."""
    return all(_writer(entry) == "identity" for entry in _load(text)["resources"])


def rotated_resources(text: str) -> list[str]:
    """List the resources and wildcards that get the new key."""
    return [name for entry in _rotated(_load(text)) for name in entry["resources"]]


def with_key(text: str, key: str, place: Place) -> str:
    """Return the config with the new key at that place. KMS providers stay as they are."""
    if place == "absent":
        return text
    config = _load(text)
    for entry in _rotated(config):
        writer, old = _writer(entry), entry["providers"]
        kind = "secretbox" if writer == "identity" else writer
        new = {kind: {"keys": [yamlio.load(key, "the new key")]}}
        # A fallback to plain text is the owner's choice, unless plain text is what goes.
        kept = [p for p in old if "kms" in p or ("identity" in p and writer != "identity")]
        entry["providers"] = {"last": [*old, new], "first": [new, *old], "alone": [new, *kept]}[
            place
        ]
    return yamlio.dump(config)


def with_own_comments(wanted: str, present: str) -> str:
    """Return the wanted config with the comments of a node's present one, which may be its own."""
    bare = yamlio.dump(_load(wanted))
    own = with_comments(bare, present).text
    return wanted if own == with_comments(bare, wanted).text else own


def _rotated(config: Document) -> list[Document]:
    """Return the entries that get the new key. With encryption off, that is one for Secrets.

    Beside entries that encrypt, one with identity first is an exemption, and stays.
    """
    entries = config["resources"]
    if any(_writer(entry) != "identity" for entry in entries):
        return [entry for entry in entries if _writer(entry) in _OWN_KEYS]
    if not (named := [entry for entry in entries if "secrets" in entry["resources"]]):
        # An earlier write may have used any key of a wildcard that covers Secrets.
        covering = (e for e in entries if {"*.", "*.*"} & set(e["resources"]))
        providers = next((entry["providers"] for entry in covering), [_IDENTITY])
        named = [{"resources": ["secrets"], "providers": list(providers)}]
        entries[:0] = named
    return named


def _writer(entry: Document) -> str:
    return str(next(iter(entry["providers"][0])))


def _load(text: str) -> Document:
    return yamlio.load(text, "the encryption config")
