"""The keys of encryption at rest, without their secrets: on each node, and in use in etcd."""

from kubehop.model.value import Value


class EncryptionKey(Value, frozen=True):
    provider: str
    name: str = ""
    fingerprint: str = ""
    """Stands for its secret. Empty where there is none, or none is known."""

    def __str__(self) -> str:
        return f"the {self.provider} key {self.name!r}" if self.name else "identity (plain text)"


PLAIN = EncryptionKey("identity")

Keyring = dict[str, tuple[EncryptionKey, ...]]
"""By resource or wildcard, the keys that an API server reads with. It writes with the first."""


class NodeKeys(Value, frozen=True):
    path: str
    """Of the encryption config that the API server will have. Empty if it will have none."""
    now: Keyring
    """By the file that is on the node."""
    loaded: bool
    """Whether the API server has read that file since it was last saved."""
    after: Keyring
    """Once the plan is done."""
    moved: tuple[EncryptionKey, ...] = ()
    """The KMS providers that keep their name, but may get another plugin than the running one."""


class Encryption(Value, frozen=True):
    nodes: dict[str, NodeKeys] = {}  # noqa: RUF012 (msgspec copies the default)
    stored: dict[str, tuple[EncryptionKey, ...]] = {}  # noqa: RUF012
    """By resource, the keys that objects in etcd were written with, where that matters."""
    unread: str = ""
    """Why the rest is missing."""


def keys_for(keyring: Keyring, resource: str) -> tuple[EncryptionKey, ...]:
    """Return the keys of the resource's own entry, or else those of a wildcard."""
    group = resource.partition(".")[2]
    return keyring.get(resource) or keyring.get(f"*.{group}") or keyring.get("*.*") or (PLAIN,)
