"""One host's upkeep: a job like a swap, which may outlast a reboot."""

from contextlib import nullcontext, suppress

from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.facts.upkeep import containerd_version
from kubehop.facts.versions import running
from kubehop.host.job import Inputs, run_job
from kubehop.host.runtime import SCRIPTS
from kubehop.host.transport import last_lines
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import Roll, Swap
from kubehop.model.version import Version
from kubehop.observe.nodes import read_machine
from kubehop.steps.context import Run
from kubehop.steps.precautions.balancer import out_of_balancer
from kubehop.steps.precautions.health import await_healthy, hand_over_leadership
from kubehop.steps.precautions.leaders import freeing_leases
from kubehop.steps.precautions.virtual_ip import virtual_ip_inputs
from kubehop.steps.swaps.inputs import kubectl_inputs, swap_inputs

JOB_TITLE = "upkeep"
BOOT_SECONDS = 1800
"""A server may test its memory for a long time."""
_REPORT_SECONDS = 90
_LAUNCH = f"""\
cd /root; umask 022
{layout.HOME}/job/command >{layout.HOME}/job/output 2>&1 </dev/null
echo $? >{layout.HOME}/job/status
"""


async def keep_up(run: Run, step: Roll, staged: Inputs) -> None:
    """`staged` holds the inputs for the runtime, if that moves."""
    assert step.upkeep
    await await_healthy(run, step.node)
    node = run.nodes[step.node]
    inputs = await _inputs(run, node, step.upkeep) | staged
    if node.document(ETCD):
        await hand_over_leadership(run, node)
    async with out_of_balancer(run, node.name) if node.control_plane else nullcontext():
        await _carry_out(run, node, step, inputs)
        await _verify(run, node, step.upkeep)
    run.reached(node.name, f"done: {step.upkeep.description}")


async def _inputs(run: Run, node: Node, upkeep: Upkeep) -> Inputs:
    version, parts = running(node).kubelet, tuple(filter(node.document, STATIC_PODS))
    restart = Swap(
        node.name, version, (), restart=parts if node.control_plane else (), kubelet=version
    )
    inputs = {k: v for k, v in swap_inputs(node, restart).items() if not k.startswith("files/")}
    inputs |= await kubectl_inputs(run.access, node, version)
    if node.control_plane:
        inputs |= await virtual_ip_inputs(run, node)
    if upkeep.script:
        text = run.limits.script
        inputs |= {"command": text if text[:2] == "#!" else f"#!/bin/sh\n{text}", "launch": _LAUNCH}
    if upkeep.reboot != "never":
        inputs["reboot"] = upkeep.reboot
    if run.waives(checks.LOST_AT_BOOT.name):
        inputs["unchecked"] = ""
    if upkeep.needs_mark:
        inputs["mark"] = upkeep.mark
    return inputs


async def _carry_out(run: Run, node: Node, step: Roll, inputs: Inputs) -> None:
    def tell(line: str) -> None:
        hear(line)
        if line.partition(" ")[0].endswith("ing"):
            run.access.working(node.name, line.replace("awaiting", "waiting for"))

    await run.require_lock()
    entry = run.ledger.start(node.name, step)
    run.ledger.note(node.name, "its upkeep was started, and goes on by itself")
    scripts = ["other_pods", "static_pods", "boot", *SCRIPTS, "upkeep"]
    host = run.access.host(node)
    async with freeing_leases(run, node, STATIC_PODS if node.control_plane else ()) as hear:
        outcome = await run_job(host, JOB_TITLE, scripts, inputs, tell, BOOT_SECONDS)
    if outcome.end == "ok":
        return entry.finish()
    if outcome.end == "refused":
        entry.revert()
    elif outcome.end == "old":  # Its pods have restarted twice, and it is healthy.
        entry.finish()
        with suppress(RefusedError):  # A rerun would take the Node's last report for success.
            await _await_reported(run, node, containerd_version(node))
    state = {"refused": "not touched", "old": "rolled back, and healthy"}.get(outcome.end, "failed")
    run.ledger.note(node.name, state)
    raise RefusedError(f"{node.name}: {state}.\n{last_lines(outcome.report, 16)}")


async def _await_reported(run: Run, node: Node, runtime: Version | None) -> None:
    async def pending() -> str | None:
        [now] = await list_nodes(run.access.api, node.name) or [node]
        run.nodes[node.name] = replace(run.nodes[node.name], runtime=now.runtime)
        is_behind = runtime not in (None, containerd_version(now))
        return f"the Node to report containerd {runtime}" if is_behind else None

    await run.wait(node.name, pending, _REPORT_SECONDS)


async def _verify(run: Run, node: Node, upkeep: Upkeep) -> None:
    await _await_reported(run, node, upkeep.runtime)
    run.nodes[node.name] = await read_machine(run.access, run.snapshot, run.nodes[node.name])
    if node.control_plane:
        await await_healthy(run, node.name, fresh=True)
