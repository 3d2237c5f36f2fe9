"""Read the control plane's encryption configs, and ask etcd which of their keys are in use."""

from collections.abc import Sequence
from typing import NamedTuple

from kubehop.checks.encryption import ConfigChange, config_change, resources_at_risk
from kubehop.checks.files import is_later
from kubehop.concurrently import concurrently
from kubehop.config.encryption import EncryptionConfig, read_encryption_config, written_with
from kubehop.diff.named_files import ENCRYPTION_FLAG, is_reloaded
from kubehop.diff.pods import flags
from kubehop.errors import InputError, RefusedError
from kubehop.host.transport import Host
from kubehop.model import layout
from kubehop.model.cluster.encryption import PLAIN, Encryption, EncryptionKey, NodeKeys
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access
from kubehop.observe.nodes import etcd_clients

_STORED_AS = {
    "endpoints": "services/endpoints",
    "ingresses": "ingress",
    "nodes": "minions",
    "replicationcontrollers": "controllers",
    "services": "services/specs",
}
"""The resources whose folder in etcd does not have their name."""


class _Configs(NamedTuple):
    keys: NodeKeys
    now: EncryptionConfig
    after: EncryptionConfig


async def read_encryption(access: Access, snapshot: Snapshot, plan: Plan) -> Encryption | None:
    """Return None unless the plan restarts an API server that has or gets an encryption config."""
    nodes = snapshot.control_planes
    changes = [config_change(node, plan.hops) for node in nodes]
    encrypts = any(each.old_path or each.new_path for each in changes)
    if not encrypts or not any(each.restarts for each in changes):
        return None
    try:
        read = await concurrently(
            _read_node(access.host(node), node, change)
            for node, change in zip(nodes, changes, strict=True)
        )
        # Of two keys that cannot be told apart, the one that runs has written the data.
        in_order = sorted(read, key=lambda each: not each.keys.loaded)
        configs = [*(each.now for each in in_order), *(each.after for each in read)]
        keys = [each.keys for each in read]
        named = {name for config in configs for name in config.keyring if "*" not in name}
        stored = {
            resource: await keys_in_use(access, nodes[0], resource, named, configs)
            for resource in resources_at_risk(keys)
        }
    except (InputError, RefusedError) as error:
        return Encryption(unread=str(error))
    return Encryption({node.name: own for node, own in zip(nodes, keys, strict=True)}, stored)


async def _read_node(host: Host, node: Node, change: ConfigChange) -> _Configs:
    now, modified = await _read_config(host, change.old_path)
    if change.send and change.send.text is not None:
        after = read_encryption_config(change.send.text, f"The file for {change.new_path}")
    elif change.send:
        after, _ = await _read_config(host, f"{layout.KEPT}/{change.send.digest}")
    else:
        after = (await _read_config(host, change.new_path))[0] if change.changes else now
    process = node.machine.processes.get(APISERVER) if node.machine else None
    reloaded = is_reloaded(node.document(APISERVER) or {}, APISERVER, ENCRYPTION_FLAG)
    loaded = reloaded or not process or not is_later(modified, process)
    kept = (key for key in now.plugins if key in after.plugins)
    moved = tuple(key for key in kept if not loaded or now.plugins[key] != after.plugins[key])
    keys = NodeKeys(change.new_path, now.keyring, loaded, after.keyring, moved)
    return _Configs(keys, now, after)


async def _read_config(host: Host, path: str) -> tuple[EncryptionConfig, int]:
    if not path:
        return EncryptionConfig.empty(), 0
    result = await host.run('stat -L -c %Y -- "$1" && head -c 2097152 -- "$1"', path)
    modified, _, text = result.text.partition("\n")
    config = read_encryption_config(text, f"{host.name}:{path}")
    return config, int(modified) if modified.isdecimal() else 0


async def keys_in_use(
    access: Access, node: Node, resource: str, named: set[str], configs: Sequence[EncryptionConfig]
) -> tuple[EncryptionKey, ...]:
    """Ask etcd which keys a resource was written with.

    A wildcard stands for all that the `named` resources do not cover.
    """
    access.working("", f"asking etcd which keys its {resource} were written with")
    prefix = flags(node.document(APISERVER) or {}, APISERVER).get("--etcd-prefix", "registry")
    root = f"/{prefix.strip('/')}/"
    folders, others = _folders(root, resource), tuple[str, ...]()
    if "*" in resource:
        folders, others = [root], tuple(each for name in named for each in _folders(root, name))
    client, keys = etcd_clients(access.host(node), node)[0], set[EncryptionKey]()
    for folder in folders:
        async for name, head in client.heads(folder):
            if not name.startswith(others):
                keys.add(written_with(head, configs))
    if "*" in resource and resource != "*.*":  # Other groups are in plain text by right.
        keys.discard(PLAIN)
    return tuple(sorted(keys, key=str))


def _folders(root: str, resource: str) -> list[str]:
    """List a resource's possible folders in etcd. Only a custom one lies under its group."""
    name, _, group = resource.partition(".")
    return [f"{root}{_STORED_AS.get(name, name)}/", *([f"{root}{group}/{name}/"] if group else [])]
