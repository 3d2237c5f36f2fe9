"""Whether every API server can read all that is stored, at every moment of a plan."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubehop.diff.named_files import ENCRYPTION_FLAG, named_files
from kubehop.model import layout
from kubehop.model.cluster.encryption import PLAIN, Encryption, EncryptionKey, NodeKeys, keys_for
from kubehop.model.cluster.snapshot import Node, Snapshot, parsed
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Send, Swap
from kubehop.model.value import Document

_SAFE_ORDER = (
    "Change a key in four steps, and finish each on all control-plane nodes: 1. Add the new key "
    "in second place. 2. Move it to first place. 3. Rewrite the objects, as with `kubectl get "
    "secrets -A -o json | kubectl replace -f -`. 4. Remove the old key."
)


class ConfigChange(NamedTuple):
    """Where one node's encryption config is, before and after a plan. Empty where it has none."""

    old_path: str
    new_path: str
    send: Send | None
    restarts: bool

    @property
    def changes(self) -> bool:
        return self.old_path != self.new_path or bool(self.send)


def config_change(node: Node, hops: Sequence[Hop]) -> ConfigChange:
    """Follow the node's encryption config through the swaps of a plan."""
    steps = (step for hop in hops for step in hop.all_steps)
    swaps = [step for step in steps if isinstance(step, Swap) and step.node == node.name]
    old = new = node.document(APISERVER) or {}
    for write in (write for swap in swaps for write in swap.writes):
        if write.path == layout.path_of(APISERVER) and write.text:
            new = parsed(write.text, write.path, "Pod")
    sends = {send.path: send for swap in swaps for send in swap.sends}
    restarts = any(APISERVER in swap.restart for swap in swaps)
    return ConfigChange(
        _config_path(old), _config_path(new), sends.get(_config_path(new)), restarts
    )


def resources_at_risk(nodes: Sequence[NodeKeys]) -> list[str]:
    """List the resources for which some key that may be in use could be missing afterwards."""
    return [
        resource
        for resource in _resources(nodes)
        if any(
            not writer.loaded
            or not set(writer.moved).isdisjoint(keys_for(writer.now, resource))
            or not set(keys_for(writer.now, resource)) <= set(keys_for(reader.after, resource))
            for writer in nodes
            for reader in nodes
        )
    ]


def check_encryption(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Block a restart after which data may be unreadable. A certain loss cannot be waived."""
    changes = {node.name: config_change(node, hops) for node in snapshot.control_planes}
    encryption = snapshot.encryption
    for name, change in changes.items():
        if encryption and not encryption.unread:
            if change.restarts:
                yield from list(_dangers(encryption, name))[:1]
        elif (encryption and change.restarts) or (change.old_path and change.changes):
            cause = encryption.unread if encryption else "They were not read."
            message = (
                "The encryption keys that this API server would restart with cannot be checked. "
                f"{cause}"
            )
            fix = (
                "Fix that, or check by hand that its encryption config keeps every key that is "
                "in use."
            )
            yield _finding(name, message, fix, waivable=True)


def _dangers(encryption: Encryption, name: str) -> Iterator[Finding]:
    resources = _resources(list(encryption.nodes.values()))
    for resource in resources:
        yield from _lost_keys(encryption, name, resource)
        yield from _mixed_keys(encryption, name, resource)
    for resource in resources:  # Last, since only the first finding is shown.
        yield from _moved_plugins(encryption, name, resource)


def _lost_keys(encryption: Encryption, name: str, resource: str) -> Iterator[Finding]:
    own, nodes = encryption.nodes[name], encryption.nodes.values()
    for key in encryption.stored.get(resource, ()):
        is_known = any(key in keys_for(node.now, resource) for node in nodes)
        # With no key on any node, it can be read only by a server that has an earlier file.
        if key in keys_for(own.after, resource) or (not is_known and all(n.loaded for n in nodes)):
            continue
        lacking = f"{own.path} lacks that key" if own.path else "this API server would have no keys"
        message = f"etcd holds {resource} that were written with {key}, and {lacking}."
        fix = _SAFE_ORDER if own.loaded else f"Put that key back in the file. {_SAFE_ORDER}"
        # A key may be lost for good, and a wildcard covers objects that cannot be told apart.
        yield _finding(name, message, fix, waivable=not is_known or "*" in resource)


def _mixed_keys(encryption: Encryption, name: str, resource: str) -> Iterator[Finding]:
    """Report keys that one API server would write with and another could not read.

    Nodes restart one by one, so each runs beside the others' old keys and their new ones.
    """
    own = encryption.nodes[name]
    new_keys, stored = keys_for(own.after, resource), encryption.stored.get(resource, ())
    writes = new_keys[0]
    for other_name, other in encryption.nodes.items():
        old_keys = keys_for(other.now, resource)
        if other.loaded and old_keys[0] not in new_keys:
            message = (
                f"{other_name} writes {resource} with {old_keys[0]}, which this API server would "
                "lack."
            )
            yield _finding(name, message, _SAFE_ORDER, waivable=False)
        if other_name == name or (own.loaded and writes == keys_for(own.now, resource)[0]):
            continue
        if not _has(other, resource, writes):
            message = (
                f"This API server would write {resource} with {writes}, which {other_name} cannot "
                "read."
            )
            yield _finding(name, message, _SAFE_ORDER, waivable=False)
        elif not other.loaded and stored and writes not in (PLAIN, *stored):
            message = (
                f"This API server would write {resource} with {writes}. {other_name} has not "
                "loaded its encryption config since that file changed, and may lack the key."
            )
            yield _finding(name, message, _SAFE_ORDER, waivable=True)


def _moved_plugins(encryption: Encryption, name: str, resource: str) -> Iterator[Finding]:
    """Report a KMS provider in use whose plugin may change. Only a plugin knows its own keys."""
    own = encryption.nodes[name]
    writers = [keys_for(keyring, resource)[0] for keyring in (own.now, own.after)]
    for key in own.moved:
        if key in (*encryption.stored.get(resource, ()), *writers):
            cause = "names another endpoint for it"
            if not own.loaded:
                cause = "was changed after this API server started"
            message = f"{resource} are written with {key}, and {own.path} {cause}."
            fix = (
                "Check that the plugin at that endpoint holds the same key. A plugin with another "
                f"key needs another name. {_SAFE_ORDER}"
            )
            yield _finding(name, message, fix, waivable=True)


def _has(node: NodeKeys, resource: str, key: EncryptionKey) -> bool:
    return all(key in keys_for(keyring, resource) for keyring in (node.now, node.after))


def _resources(nodes: Sequence[NodeKeys]) -> list[str]:
    return sorted({resource for node in nodes for resource in (*node.now, *node.after)})


def _config_path(manifest: Document) -> str:
    return named_files(manifest, APISERVER).get(ENCRYPTION_FLAG, "")


def _finding(node: str, message: str, fix: str, waivable: bool) -> Finding:
    return checks.UNREADABLE_DATA.blocker(f"{APISERVER} on {node}", message, fix, waivable=waivable)
