"""The stages of a restore, each as a job on one node."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from kubehop.apply.backup_folder import SNAPSHOT
from kubehop.apply.context import Run
from kubehop.diff.flags import kubelet_flags
from kubehop.diff.pods import image_version
from kubehop.errors import InputError, RefusedError
from kubehop.host.inspect import file_digests, inspect
from kubehop.host.job import Inputs, file_inputs, run_job
from kubehop.host.scripts import script
from kubehop.host.transport import last_lines
from kubehop.model import layout
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.restore import Found, Member, Restore
from kubehop.model.snapshot import Node
from kubehop.model.steps import Install
from kubehop.observe.nodes import probe
from kubehop.observe.restore import ask, ask_etcd
from kubehop.plan.endpoints import DEFAULT_SOCKET, cri_socket, health_probe
from kubehop.plan.restore import files_of, images_of, kubelet_for, tool_arguments
from kubehop.plan.versions import running

_UPLOAD = f"{layout.HOME}/restore/in/{SNAPSHOT}"
_UPLOAD_SECONDS = 3600
_HEALTH_SECONDS = 300


async def stage_kubelet(run: Run, restore: Restore, found: Found) -> None:
    if version := kubelet_for(restore.index, found):
        node = found.node
        run.access.working(node.name, f"staging kubelet {version}")
        await run.access.cache.stage(run.access.host(node), node, version, "kubelet")


async def prepare(run: Run, restore: Restore, member: Member, folder: Path) -> None:
    """All that is slow or may fail. Nothing that runs is touched."""
    found, digest = restore.found[member.node], restore.attempt.digest
    host = run.access.host(found.node)
    if (await file_digests(host, [_UPLOAD])).get(_UPLOAD) != digest:
        run.access.working(member.node, "sending the snapshot")
        sending = (script("fetch"), "receive", _UPLOAD, digest)
        await host.run(*sending, stdin=folder / SNAPSHOT, timeout=_UPLOAD_SECONDS)
    inputs = member_inputs(restore, member) | await _changed_files(run, restore, member)
    await _job(run, found, "prepare", inputs)
    run.access.done(member.node, "the new etcd member is ready")


async def stop(run: Run, restore: Restore, member: Member) -> None:
    run.changed, run.states[member.node] = True, "its control plane was being stopped"
    await _job(run, restore.found[member.node], "stop", member_inputs(restore, member))
    run.reached(member.node, "its control plane is stopped")


async def start(run: Run, restore: Restore, member: Member) -> None:
    inputs = member_inputs(restore, member) | await _changed_files(run, restore, member)
    await _job(run, restore.found[member.node], "start", inputs)
    run.reached(member.node, "the backup is in place")


async def restart_worker(run: Run, restore: Restore, found: Found) -> None:
    await _job(run, found, "kubelet", _kubelet_inputs(restore, found))
    version = kubelet_for(restore.index, found) or found.kubelet
    run.reached(found.node.name, f"restarted kubelet {version}")


async def await_member(run: Run, restore: Restore, member: Member) -> None:
    """Judged by what runs: each component's health and version, and etcd's revision."""
    node = restore.found[member.node].node
    host = run.access.host(node)
    saved = next(each for each in restore.index.nodes if each.name == member.node)

    async def pending() -> str | None:
        for part in STATIC_PODS:
            if (await ask(host, *health_probe(part, member.manifests))).status:
                return f"{part} (its log is in /var/log/pods)"
        if (await ask_etcd(host, member))[0] < restore.attempt.revision:
            return "etcd to report the raised revision"
        machine = await inspect(host, restore.index.certificates_dir)
        now = running(await probe(host, replace(node, machine=machine)))
        for name in ("kubelet", "apiserver", "controller_manager", "scheduler"):
            if (version := getattr(saved, name)) and getattr(now, name) != version:
                return f"the {name.replace('_', ' ')} to report {version}"
        return None

    await run.wait(member.node, pending, _HEALTH_SECONDS)
    run.reached(member.node, "restored, and healthy")


async def close(run: Run, restore: Restore, member: Member) -> None:
    host = run.access.host(restore.found[member.node].node)
    await host.run(script("restoring"), "done", str(restore.attempt))


def member_inputs(restore: Restore, member: Member) -> Inputs:
    """For host/shell/restore.sh, without its files/."""
    found = restore.found[member.node]
    live, etcd = kubelet_flags(found.node), image_version(member.manifests[ETCD], ETCD)
    inputs: Inputs = {
        "restore": str(restore.attempt),
        "data-dir": member.data_dir,
        "arguments": "".join(f"{word}\n" for word in tool_arguments(restore, member)),
        "images": "".join(f"{image}\n" for image in images_of(member)),
        "socket": _socket(found.node).removeprefix("unix://"),
        "etcd-minor": f"{etcd.series}." if etcd else "",
        "kubelet-path": found.kubelet_path,
    }
    if root := live.get("--root-dir"):
        inputs["kubelet-root"] = root[-1]
    return inputs


def _socket(node: Node) -> str:
    try:
        return cri_socket(node)
    except InputError:  # A ruined kubelet config may be the reason for the restore.
        return node.cri_socket or DEFAULT_SOCKET


async def _changed_files(run: Run, restore: Restore, member: Member) -> Inputs:
    found, files = restore.found[member.node], files_of(restore, member)
    present = await file_digests(run.access.host(found.node), files)
    manifests = set(map(layout.path_of, STATIC_PODS))  # The job takes these out first.
    inputs = _kubelet_inputs(restore, found)
    for number, (path, file) in enumerate(files.items()):
        digest = hashlib.sha256(file.data).hexdigest() if file else "absent"
        if present.get(path) == digest and path not in manifests:
            continue
        # Manifests sort last, so that a reboot half-way starts no pod among the wrong files.
        entry = f"files/{'z' if path in manifests else 'f'}{number}"
        inputs[f"{entry}.path"] = path
        if file:
            inputs |= {f"{entry}.new": file.data, f"{entry}.mode": f"{file.mode:o}"}
    return inputs


def _kubelet_inputs(restore: Restore, found: Found) -> Inputs:
    if not (version := kubelet_for(restore.index, found)):
        return {}
    return file_inputs(
        (), [Install(source=layout.staged(version, "kubelet"), path=found.kubelet_path)]
    )


async def _job(run: Run, found: Found, stage: str, inputs: Inputs) -> None:
    name = found.node.name

    def tell(line: str) -> None:
        if line != "kept":
            run.access.working(name, line)

    host, title = run.access.host(found.node), f"restore: {stage}"
    outcome = await run_job(host, title, ["restore"], inputs | {"stage": stage}, tell)
    if outcome.end != "ok":
        raise RefusedError(f"{name}: {last_lines(outcome.report, 12)}")
