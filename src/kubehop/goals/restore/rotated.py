"""Restore across a change of a CA or the endpoint. Neither goes back.

Workers and outside clients have moved on, and a CA may have been replaced because it had leaked.
"""

import base64
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from kubehop.diff.manifest_flags import with_flags
from kubehop.errors import InputError
from kubehop.facts.kubeconfigs import servers_in
from kubehop.facts.rotation import OPEN_ENTRY, SIGNER_APART, signing_flags
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.pods import restart_pods
from kubehop.goals.rotate.ca.published import EXTENSIONS, await_root_ca
from kubehop.goals.rotate.endpoint.addresses import read_endpoint
from kubehop.goals.rotate.endpoint.scheme import point_objects, with_endpoint
from kubehop.goals.rotate.keys import remove_keys
from kubehop.goals.rotate.kubeconfigs import edit_entries, edited
from kubehop.goals.rotate.stored_config import store_settings
from kubehop.host.collect import config_files
from kubehop.host.transport import Host
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.layout import CONTROLLER_MANAGER
from kubehop.model.planning.restore import Files, Found, Member, Restore, SavedFile
from kubehop.model.records import Rotation, read_record
from kubehop.plan.restore.needed_files import is_under
from kubehop.plan.restore.planner import member_of
from kubehop.steps.context import Run


def has_rotated(members: Iterable[tuple[Member, Found]]) -> bool:
    return any(
        found.node.text(layout.LINEAGE) not in (None, _text(member.files, layout.LINEAGE))
        for member, found in members
    )


async def as_rotated(host: Host, member: Member, folder: str) -> Member:
    """Return the member with the node's own state of such a rotation, in place of the saved."""
    apart, manifest = f"{folder}/{SIGNER_APART}", layout.path_of(CONTROLLER_MANAGER)
    present = await config_files(host, [apart, layout.ROTATION_FILE, f"{layout.ROTATION_KEYS}/"])
    files = dict(member.files)
    files.pop(apart, None)
    is_open = _moves_certificates(_text(present, layout.ROTATION_FILE))
    if is_open or _moves_certificates(_text(files, layout.ROTATION_FILE)):
        own = (layout.ROTATION_FILE, layout.ROTATION_KEYS)
        files = {path: file for path, file in files.items() if not is_under(path, own)}
    files |= present if is_open else {}
    if moved := signing_flags(member.manifests[CONTROLLER_MANAGER], apart in present):
        text = with_flags(_text(files, manifest), CONTROLLER_MANAGER, moved)
        files[manifest] = files[manifest]._replace(data=text.encode())
    return member_of(member.node, files)


async def catch_up(run: Run, restore: Restore) -> None:
    """Bring the restored objects to the CA and the endpoint that the nodes have."""
    member, ca_path = restore.members[0], f"{restore.index.certificates_dir}/ca.crt"
    host, api = run.access.host(restore.found[member.node].node), run.access.api
    present = await config_files(host, [ca_path, layout.ADMIN_CONF, layout.ROTATION_FILE])
    await _drop_record(api)
    await api.delete(EXTENSIONS)  # The API servers make it anew, without the old CAs.
    old, new = (_endpoint(files) for files in (member.files, present))
    if old and new and old != new:
        # An open move stores its endpoint only in the last stage, so that an abort need not.
        moving = _rotation_in(_text(present, layout.ROTATION_FILE))
        stored = moving.facts["old"] if moving and moving.subject == "endpoint" else new
        if stored != old:
            await store_settings(run, partial(with_endpoint, stored))
        await point_objects(run, old, new)
    if (bundle := _text(present, ca_path)) != _text(member.files, ca_path):
        data = {"certificate-authority-data": base64.b64encode(bundle.encode()).decode()}
        trusting = partial(edited, cluster=lambda cluster: cluster.update(data))
        await edit_entries(api, layout.CLUSTER_INFO, trusting, "kubeconfig")
        await await_root_ca(run, lambda held: pki.certificates_in(bundle)[0] in held)
        run.access.done("", await restart_pods(run, await api.time()))


async def remove_spare_keys(run: Run, restore: Restore) -> None:
    """Remove the keys of a rotation that began after the backup, and has gone with the restore."""
    without = (each.node for each in restore.members if layout.ROTATION_FILE not in each.files)
    nodes = (restore.found[name].node for name in without)
    await remove_keys(run, [node for node in nodes if node.text(layout.ROTATION_FILE)])


async def _drop_record(api: Api) -> None:
    """The nodes did not go back, so their copy says how far such a rotation has come."""
    path = layout.api_path(layout.ROTATION)
    entries = (await api.find(path) or {}).get("data") or {}
    if not _moves_certificates(entries.get(OPEN_ENTRY, "")):
        return
    if len(entries) > 1:
        await api.patch(path, {"data": {OPEN_ENTRY: None}})
    else:
        await api.delete(path)


def _moves_certificates(record: str) -> bool:
    rotation = _rotation_in(record)
    return bool(rotation and rotation.subject in ("ca", "endpoint"))


def _rotation_in(record: str) -> Rotation | None:
    with suppress(InputError):
        return read_record(record, Rotation, "")
    return None


def _endpoint(files: Files) -> str:
    with suppress(InputError, IndexError):
        return read_endpoint(servers_in(_text(files, layout.ADMIN_CONF))[0], 443)
    return ""


def _text(files: Files, path: str) -> str:
    return files.get(path, SavedFile(0, b"")).data.decode(errors="replace")
