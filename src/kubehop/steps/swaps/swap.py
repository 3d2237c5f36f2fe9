"""One node's swap: see that it is safe, let the node do it, and judge it by what then runs."""

import asyncio
import hashlib
from contextlib import nullcontext

from msgspec.structs import replace

from kubehop.checks.files import flags_not_running
from kubehop.checks.health import control_plane_problems
from kubehop.checks.skew import after, new_violations
from kubehop.diff.pods import argv, flags
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import listening_on
from kubehop.facts.versions import running
from kubehop.host.binaries import planned_binaries
from kubehop.host.installers.manager import Manager
from kubehop.host.job import Inputs, Outcome, run_job
from kubehop.host.transport import last_lines
from kubehop.kubeadm.certificates import certify_inputs
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER, ETCD
from kubehop.model.ledger import Entry
from kubehop.model.planning.route import Versions
from kubehop.model.planning.steps import Swap
from kubehop.observe.nodes import read_machine
from kubehop.plan.estimate import piece_of
from kubehop.steps.context import Run
from kubehop.steps.precautions.balancer import out_of_balancer
from kubehop.steps.precautions.health import (
    await_healthy,
    hand_over_leadership,
    probe_again,
    probe_around,
)
from kubehop.steps.precautions.leaders import freeing_leases
from kubehop.steps.precautions.readiness import within_budgets
from kubehop.steps.precautions.virtual_ip import virtual_ip_inputs
from kubehop.steps.swaps.configz import verify_kubelet
from kubehop.steps.swaps.inputs import kubectl_inputs, swap_inputs
from kubehop.steps.swaps.trials import CONFIRM_TRIAL
from kubehop.steps.times import timed

_RESTART_SECONDS = 90
_TOLD = (
    "moving",
    "stopping",
    "awaiting",
    "making",
    "restarting",
    "installing",
    "rolling",
    "reconnecting",
)


async def swap(run: Run, step: Swap, *, keeps_budgets: bool = True) -> None:
    is_felt = step.kubelet and keeps_budgets
    async with within_budgets(run, step.node) if is_felt else nullcontext():
        # A trial waits for a person, so it says nothing of the next swap.
        with nullcontext() if step.trial else timed(run, piece_of(step)):
            await _swap(run, step)


async def _swap(run: Run, step: Swap) -> None:
    if step.restart or step.kubelet:
        await require_safe(run, step)
    node, host = run.nodes[step.node], run.access.host(run.nodes[step.node])
    inputs = swap_inputs(node, step) | planned_binaries(run.planned[step.node], step)
    if step.restart or step.kubelet:
        inputs |= await kubectl_inputs(run.access, node, step.version)
    if step.renew or step.reissue:
        kubeadm = await run.access.cache.find(host, node, step.version, "kubeadm")
        cluster, pki = run.snapshot.cluster_configuration, run.snapshot.certificates_dir
        inputs |= certify_inputs(kubeadm, cluster, pki, node, step)
    scripts = ["other_pods", "static_pods", "swap"]
    if step.packages:
        manager = Manager(host, step.packages.manager)
        inputs |= await manager.job_inputs(step.packages)
        scripts[:0] = manager.scripts
    if ETCD in step.restart:
        await hand_over_leadership(run, node)
    stops_api_server = APISERVER in step.restart
    if stops_api_server:
        inputs |= await virtual_ip_inputs(run, node)
    async with out_of_balancer(run, node.name) if stops_api_server else nullcontext():
        await _carry_out(run, node, step, scripts, inputs)


async def _carry_out(run: Run, node: Node, step: Swap, scripts: list[str], inputs: Inputs) -> None:
    await run.require_lock()
    entry = run.ledger.start(node.name, step)
    run.ledger.note(node.name, "a swap was started, and finishes or rolls back by itself")
    outcome = await _follow(run, node, step, scripts, inputs)
    _judge(run, step, outcome, entry)
    if outcome.end == "partly":
        run.ledger.note(node.name, "swapped, but another static pod has not come back")
        raise RefusedError(f"{node.name}: {last_lines(outcome.report, 8)}")
    await _verify(run, step)
    await verify_kubelet(run, node, step)
    run.verified[node.name] = asyncio.get_running_loop().time()
    moved = [*step.restart, *(["kubelet"] if step.kubelet else [])]
    run.reached(node.name, f"restarted {', '.join(moved)}" if moved else "files are written")


async def _follow(run: Run, node: Node, step: Swap, scripts: list[str], inputs: Inputs) -> Outcome:
    host, on_trial = run.access.host(node), asyncio.Event()

    def tell(line: str) -> None:
        hear(line)
        if line == "on trial":
            advice = "it goes back unless you confirm, here or with `kubehop config confirm`"
            run.access.warn(node.name, f"on trial for {step.trial} s: {advice}")
            on_trial.set()
        elif line.startswith(_TOLD) and line != "stopping":  # Then there is nothing to stop.
            run.access.working(node.name, line.replace("awaiting", "waiting for"))

    async def ask() -> None:
        await on_trial.wait()
        if run.keeps and await run.keeps(node.name):
            await host.run(CONFIRM_TRIAL, check=False)

    asking = asyncio.create_task(ask())
    try:
        async with freeing_leases(run, node, step.restart) as hear:
            return await run_job(host, f"swap at {step.version}", scripts, inputs, tell)
    finally:
        asking.cancel()


def _judge(run: Run, step: Swap, outcome: Outcome, entry: Entry) -> None:
    """Enter in the ledger how the job ended, and fail unless the new files are in place."""
    node, report = step.node, last_lines(outcome.report, 16)
    if outcome.end == "refused":
        entry.revert()
        run.ledger.note(node, "untouched by its last step")
        raise RefusedError(f"{node} was not touched: {report}")
    if outcome.end == "old":
        if step.renew or step.keep_etcd:  # New certificates and a new etcd can stay.
            entry.fail()
        else:
            entry.revert()
        run.ledger.note(node, "rolled back, and healthy")
        raise RefusedError(f"{node} was rolled back. {report}")
    if outcome.end == "stuck":
        run.ledger.note(node, "NOT healthy, and its rollback has failed: it needs you")
        raise RefusedError(
            f"{node} did not come up, and its rollback has failed too.\n{report}\n"
            f"The old and new files and the journal are in {layout.HOME}/job there."
        )
    entry.finish()


async def require_safe(run: Run, step: Swap) -> None:
    """Wait for a healthy control plane, and refuse a swap that would break version skew."""
    # A plan that only restarts workers' kubelets may have been made for an unhealthy one.
    is_excused = run.overlaps or control_plane_problems(run.snapshot.control_planes)
    if run.nodes[step.node].control_plane or not is_excused:
        await await_healthy(run, step.node)
    involved = [*run.control_planes, run.nodes[step.node]]
    now = Versions(tuple({node.name: running(node) for node in involved}.values()), None, None)
    if violations := new_violations(now, after(now, step)):
        raise RefusedError(f"The next step on {step.node} would break skew: {violations[0]}")


async def _verify(run: Run, step: Swap) -> None:
    """Check the swap by the node's files, its processes and the certificate that it serves."""
    node = await _read_once_all_run(run, step)
    machine = node.machine
    assert machine
    run.nodes[node.name] = replace(node, kubelet=step.kubelet or node.kubelet)
    if step.restart:  # All at once, so that the next swap finds the answers fresh.
        await probe_around(run, node.name)
    elif node.control_plane:
        await probe_again(run, [run.nodes[node.name]])
    node = run.nodes[node.name]
    wrong = [
        f"{write.path} is not as planned"
        for write in step.writes
        if (file := machine.files.get(write.path)) and file.digest != write.digest
    ]
    for part in step.restart:
        process = machine.processes.get(part)
        if not process or flags_not_running(argv(node.document(part) or {}, part), process.argv):
            wrong.append(f"{part} does not run with its manifest's flags")
    before = Versions((running(node),), None, None)
    if after(before, step) != before:
        wrong.append(f"a component does not report {step.version}")
    if APISERVER in step.restart and not await _serves_its_certificate(run, node):
        wrong.append("the API server does not serve apiserver.crt")
    if wrong:
        run.ledger.note(node.name, "swapped, but not as planned")
        raise RefusedError(f"{node.name} is up after its swap, but {' and '.join(wrong)}.")


async def _read_once_all_run(run: Run, step: Swap) -> Node:
    """Read the node. A controller that has just lost its Lease gets time to start again."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + _RESTART_SECONDS
    while True:
        node = await read_machine(run.access, run.snapshot, run.nodes[step.node])
        processes = node.machine.processes if node.machine else {}
        if processes.keys() >= set(step.restart) or clock() > deadline:
            return node
        await asyncio.sleep(2)


async def _serves_its_certificate(run: Run, node: Node) -> bool:
    manifest = node.document(APISERVER) or {}
    own = node.machine.certificates.get("apiserver") if node.machine else None
    if not own or not flags(manifest, APISERVER).get("--tls-cert-file", "").endswith(
        "/apiserver.crt"
    ):
        return True
    served = await run.access.host(node).served_certificate(*listening_on(manifest))
    return served is None or hashlib.sha256(served).hexdigest() == own.digest
