"""The stages of a restore, each as a job on one node."""

from pathlib import Path

from msgspec.structs import replace

from kubehop.diff.shapes.flags import kubelet_flags
from kubehop.errors import InputError, RefusedError
from kubehop.facts.endpoints import DEFAULT_SOCKET, cri_socket, health_probe
from kubehop.facts.versions import running
from kubehop.files.backup_folder import SNAPSHOT
from kubehop.host.inspect import inspect
from kubehop.host.job import Inputs, file_inputs, one_per_line, run_job
from kubehop.host.restore_tool import etcd_minor
from kubehop.host.scripts import script
from kubehop.host.transport import last_lines
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.restore import Found, Member, Restore
from kubehop.model.planning.steps import Install
from kubehop.observe.nodes import probe
from kubehop.observe.restore.cluster import ask, ask_etcd
from kubehop.plan.restore.planner import images_of, kubelet_for, tool_arguments
from kubehop.steps.context import Run
from kubehop.steps.node_files import inputs_for, upload
from kubehop.steps.retire import retire

_HEALTH_SECONDS = 300


async def prepare(run: Run, restore: Restore, member: Member, folder: Path) -> None:
    """Do all that is slow or may fail, without touching anything that runs."""
    found = restore.found[member.node]
    run.access.working(member.node, "sending the snapshot")
    await upload(run.access.host(found.node), SNAPSHOT, restore.attempt.digest, folder / SNAPSHOT)
    inputs = member_inputs(restore, member) | await _file_inputs(run, restore, found)
    await _job(run, found, "prepare", inputs)
    run.access.done(member.node, "the new etcd member is ready")


async def retire_outsider(run: Run, node: Node) -> None:
    run.ledger.start(node.name)
    await retire(run, node)
    run.reached(node.name, "stopped for good, since the restored etcd does not have it")


async def stop(run: Run, restore: Restore, member: Member) -> None:
    run.ledger.start(member.node)
    run.ledger.note(member.node, "its control plane was being stopped")
    await _job(run, restore.found[member.node], "stop", member_inputs(restore, member))
    run.reached(member.node, "its control plane is stopped")


async def start(run: Run, restore: Restore, member: Member) -> None:
    found = restore.found[member.node]
    inputs = member_inputs(restore, member) | await _file_inputs(run, restore, found)
    await _job(run, found, "start", inputs)
    run.reached(member.node, "the backup is in place")


async def restart_worker(run: Run, restore: Restore, found: Found) -> None:
    inputs = await _file_inputs(run, restore, found)
    run.ledger.start(found.node.name)
    await _job(run, found, "kubelet", inputs | {"restore": str(restore.attempt)})
    version = kubelet_for(restore.index, found) or found.kubelet
    run.reached(found.node.name, f"restarted kubelet {version}")


async def await_member(run: Run, restore: Restore, member: Member) -> None:
    """Wait for each component's health and version, and for etcd's raised revision."""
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
    """Return the inputs of host/shell/restore.sh, without its files/."""
    found = restore.found[member.node]
    inputs: Inputs = {
        "restore": str(restore.attempt),
        "data-dir": member.data_dir,
        "wal-dir": member.wal_dir,
        "arguments": one_per_line(tool_arguments(restore, member)),
        "images": one_per_line(images_of(member)),
        "socket": _socket(found.node).removeprefix("unix://"),
        "etcd-minor": etcd_minor(member.manifests[ETCD]),
        "kubelet-path": found.kubelet_path,
    }
    if root := kubelet_flags(found.node).get("--root-dir"):
        inputs["kubelet-root"] = root[-1]
    return inputs


def _socket(node: Node) -> str:
    try:
        return cri_socket(node)
    except InputError:  # A ruined kubelet config may be the reason for the restore.
        return node.cri_socket or DEFAULT_SOCKET


async def _file_inputs(run: Run, restore: Restore, found: Found) -> Inputs:
    """Return the files/ of a job: those that differ on the node, and the kubelet."""
    manifests = set(map(layout.path_of, STATIC_PODS))  # The job takes these out first.
    host = run.access.host(found.node)
    return _kubelet_inputs(restore, found) | await inputs_for(host, found.files.writes, manifests)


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
    scripts = ["restore_tool", "restore"]
    outcome = await run_job(host, title, scripts, inputs | {"stage": stage}, tell)
    if outcome.end != "ok":
        raise RefusedError(f"{name}: {last_lines(outcome.report, 12)}")
