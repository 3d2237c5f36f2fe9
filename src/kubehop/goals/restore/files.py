"""Before a restore stops anything: work out each node's files, and that none would be missing."""

import asyncio
from functools import partial
from pathlib import Path

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError, UnreachableError
from kubehop.etcd.snapshot import encrypted_objects
from kubehop.host.collect import config_files
from kubehop.host.transport import Host
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning import checks
from kubehop.model.planning.restore import (
    FilePlan,
    Files,
    Found,
    Member,
    Need,
    Restore,
    SavedFile,
    Writes,
)
from kubehop.model.records import BackupIndex
from kubehop.observe.access import Access
from kubehop.observe.restore.cluster import look_at
from kubehop.observe.restore.needed_files import with_needed_files
from kubehop.observe.restore.older_kubelet import refused_settings
from kubehop.plan.nodes.kubelet_unit import unit_files
from kubehop.plan.restore import keys as restore_keys
from kubehop.plan.restore.files import differs, files_of, missing_files
from kubehop.plan.restore.needed_files import kubelet_needs, needs_of
from kubehop.plan.restore.older_kubelet import with_socket_flag, without
from kubehop.plan.restore.planner import kubelet_for
from kubehop.releases.catalog import release


async def plan_files(access: Access, restore: Restore, snapshot: Path) -> dict[str, Found]:
    """Give every node that could be read its `files`."""
    access.working("", "checking the keys and files that the backup needs")
    keys = await _plan_keys(access, restore, snapshot)
    jobs = [_plan_member(access, restore, m, keys[m.node]) for m in restore.members]
    jobs += [plan_worker(access, restore.index, each) for each in restore.workers]
    return {each.node.name: each for each in await concurrently(jobs)}


async def plan_worker(access: Access, index: BackupIndex, found: Found) -> Found:
    """Plan a worker's files. It keeps its settings, except those that its older kubelet refuses."""
    if not found.node.machine or not kubelet_for(index, found):
        return found
    return found._replace(files=await _plan_kubelet(access, index, found, {}))


async def _plan_member(access: Access, restore: Restore, member: Member, keys: FilePlan) -> Found:
    found = restore.found[member.node]
    node, host = found.node, access.host(found.node)

    def configs(files: Files) -> list[Need]:
        """Fetch config files. Where the backup lacks one, the node's own copy is used."""
        required = (need for need in needs_of(node, files) if need.must_be == "file")
        return [*kubelet_needs(node, files), *required]

    known = await with_needed_files(member.files, configs, partial(config_files, host))
    needs, inspected = needs_of(node, known), node.machine.files if node.machine else {}
    present = await look_at(host, {*member.files, *inspected, *(need.path for need in needs)})
    saved = files_of(restore, member, needs, present)
    kubelet = await _plan_kubelet(
        access, restore.index, found, {p: f for p, f in saved.items() if f}
    )
    writes = {**saved, **keys.writes, **kubelet.writes}
    plan = FilePlan(
        writes,
        tuple(path for path, file in writes.items() if differs(file, present.get(path))),
        (*keys.notes, *await _key_changes(host, node, member, writes), *kubelet.notes),
        (*missing_files(node.name, needs, writes, present), *keys.findings, *kubelet.findings),
    )
    return found._replace(files=plan)


async def _key_changes(host: Host, node: Node, member: Member, writes: Writes) -> list[str]:
    """Compare the node's encryption config with the one that it will have."""
    now = restore_keys.present_config_path(node, member)
    then = restore_keys.encryption_config_path(member)
    if not (paths := {path for path in (now, then) if path}):
        return []
    files = await config_files(host, paths)
    present = restore_keys.keys_in(files.get(now) if now else None).keyring
    restored = restore_keys.keys_in({**files, **writes}.get(then) if then else None).keyring
    if (now and not present) or (then and not restored):
        return []  # A config that is missing or broken has no keys to compare.
    return restore_keys.key_changes(present, restored)


async def _plan_keys(access: Access, restore: Restore, snapshot: Path) -> dict[str, FilePlan]:
    """Try every key of the backup and of the nodes on the snapshot.

    A config may have been changed before the backup, under API servers that went on with the old.
    """

    async def configs(member: Member) -> tuple[SavedFile | None, SavedFile | None]:
        if not (path := restore_keys.encryption_config_path(member)):
            return None, None
        present = await config_files(access.host(restore.found[member.node].node), [path])
        return member.files.get(path), present.get(path)

    pairs = await concurrently(map(configs, restore.members))
    # Of two keys that cannot be told apart, a saved one is the likelier.
    known = [restore_keys.keys_in(file) for files in zip(*pairs, strict=True) for file in files]
    try:
        needed = await asyncio.to_thread(
            restore_keys.keys_needed, encrypted_objects(snapshot), known
        )
    except RefusedError as error:  # etcd's own tool may still read it, and may be the last hope.
        fix = "Use another backup, or see for yourself that the saved config has its keys."
        unknown = checks.UNREADABLE_DATA.blocker("etcd", str(error), fix)
        return {member.node: FilePlan(findings=(unknown,)) for member in restore.members}
    return {
        member.node: restore_keys.plan_keys(member, saved or present, needed, known)
        for member, (saved, present) in zip(restore.members, pairs, strict=True)
    }


async def _plan_kubelet(access: Access, index: BackupIndex, found: Found, saved: Files) -> FilePlan:
    """Plan the edits that the kubelet needs in order to start, to `saved` or the node's files."""
    node, host, version = found.node, access.host(found.node), kubelet_for(index, found)
    binary = found.kubelet_path
    if version:
        access.working(node.name, f"staging kubelet {version}")
        binary = await access.cache.stage(host, node, version, "kubelet")
    units = {path: SavedFile(0o644, text.encode()) for path, text in unit_files(node).items()}
    fetch = partial(config_files, host)
    before = await with_needed_files({**units, **saved}, partial(kubelet_needs, node), fetch)
    after = before
    if version and node.text(layout.INSTANCE_CONFIG) and not release(version).instance_config:
        after = with_socket_flag(node, before)
    try:
        dropped = await refused_settings(host, node, binary, after)
    except UnreachableError:
        raise
    except RefusedError as error:
        fix = "Correct the kubelet's config or flags on the node."
        return FilePlan(findings=(checks.REJECTED_SETTING.blocker(node.name, str(error), fix),))
    writes = {path: file for path, file in without(after, dropped).items() if file != before[path]}
    kubelet = f"Kubelet {version or found.kubelet}"
    notes = tuple(f"{kubelet} refuses {setting}, so that is taken out" for setting in dropped)
    return FilePlan(writes, tuple(writes), notes)
