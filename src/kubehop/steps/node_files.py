"""Whole files as the inputs of a job, and the job that puts them in place with no way back."""

import hashlib
from collections.abc import Collection
from functools import partial
from pathlib import Path

from kubehop.errors import RefusedError
from kubehop.host.job import Inputs, run_job
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.model import layout
from kubehop.model.planning.restore import Writes
from kubehop.observe.restore.cluster import look_at
from kubehop.plan.restore.files import differs
from kubehop.steps.context import Run

_UPLOADS = f"{layout.HOME}/restore/in"
_LARGEST_INPUT = 2**18
"""A job's inputs pass through the shell byte by byte, so larger files are sent ahead."""
_UPLOAD_SECONDS = 3600


async def put(run: Run, host: Host, title: str, writes: Writes, more: Inputs) -> None:
    """Run put.sh, which describes the inputs in `more`."""
    inputs = {"restart": ""} | await inputs_for(host, writes) | more
    await run_to_end(run, host, title, "put", inputs)


async def run_to_end(run: Run, host: Host, title: str, name: str, inputs: Inputs) -> None:
    """Run a job that handles static pods, and fail unless it ends with `ok`."""
    await run.require_lock()
    scripts = ["other_pods", "static_pods", name]
    outcome = await run_job(host, title, scripts, inputs, partial(_tell, run, host.name))
    if outcome.end != "ok":
        raise RefusedError(f"{host.name}: {last_lines(outcome.report, 12)}")


def _tell(run: Run, name: str, line: str) -> None:
    if line.partition(" ")[0].endswith("ing"):  # Other lines only mark how far the job has come.
        run.access.working(name, line.replace("awaiting", "waiting for"))


async def inputs_for(host: Host, writes: Writes, always: Collection[str] = ()) -> Inputs:
    """Return the files/ of a job: those that differ on the node, and those of `always`."""
    present = await look_at(host, writes) if writes else {}
    inputs: Inputs = {}
    for number, (path, file) in enumerate(writes.items()):
        if not differs(file, present.get(path)) and path not in always:
            continue
        # A reboot half-way must start no kubelet and no pod among the wrong files. So settings
        # sort before the kubelet's binary0, and manifests last.
        entry = f"files/{'z' if path.startswith(f'{layout.MANIFESTS}/') else 'a'}{number}"
        inputs[f"{entry}.path"] = path
        if not file:
            continue
        inputs[f"{entry}.mode"] = f"{file.mode:o}"
        inputs[f"{entry}.owner"] = f"{file.owner}:{file.group}"
        if len(file.data) <= _LARGEST_INPUT:
            inputs[f"{entry}.new"] = file.data
        else:
            digest = hashlib.sha256(file.data).hexdigest()
            inputs[f"{entry}.link"] = await upload(host, digest, digest, file.data)
    return inputs


async def upload(host: Host, name: str, digest: str, content: bytes | Path) -> str:
    """Send a large file unless it is there already, and return its path on the node."""
    path = f"{_UPLOADS}/{name}"
    if (await look_at(host, [path])).get(path) != digest:
        sending = (script("fetch"), "receive", path, digest)
        await host.run(*sending, stdin=content, timeout=_UPLOAD_SECONDS)
    return path
