"""Carry out the plan for expired certificates. A record on each node says that it is unfinished."""

from kubehop.checks.health import control_plane_problems
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.expiry import kubelet_has_expired
from kubehop.facts.versions import manifest_version
from kubehop.goals.certs import rescue_plan
from kubehop.goals.certs.admin_login import borrow_login
from kubehop.host.collect import config_files
from kubehop.host.job import Inputs
from kubehop.kube.connection.session import RejectedError
from kubehop.kubeadm.certificates import certify_inputs
from kubehop.kubeadm.kubelet_login import Signer, login_files
from kubehop.model import layout
from kubehop.model.cluster.machine import NO_SPACE
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning.restore import SavedFile
from kubehop.model.planning.steps import Action, Swap
from kubehop.model.records import Renewal
from kubehop.model.text import listed
from kubehop.model.value import to_json
from kubehop.observe.cluster import observe
from kubehop.observe.nodes import read_machine
from kubehop.observe.outage.cluster import find_outage
from kubehop.plan.nodes.kubelet_certificate import renew_serving
from kubehop.plan.nodes.kubelet_unit import kubelet_root
from kubehop.plan.nodes.readers import readers_of_renewed
from kubehop.steps.context import Run
from kubehop.steps.kubelet_logins import await_kubelets, find_signer
from kubehop.steps.node_files import put
from kubehop.steps.precautions.health import probe_again

_START_SECONDS = 300
_AT_ONCE = 16  # One node makes all the keys.
_Changes = tuple[dict[str, SavedFile | None], Inputs]
_KUBELET_RENEWED = "its kubelet has a new certificate"


async def perform(run: Run, action: Action) -> str:
    match action.name:
        case rescue_plan.RENEW:
            return await _renew(run, run.nodes[action.node], *action.arguments.get("later", ()))
        case rescue_plan.RESTART:
            return await _restart(run, run.nodes[action.node])
        case rescue_plan.AWAIT_API:
            return await await_api(run, rescue_plan.expired_nodes(run.snapshot))
        case rescue_plan.KUBELETS:
            return await _renew_kubelets(run)
        case rescue_plan.CONTROLLERS:
            return await _restart_controllers(run, run.nodes[action.node])
        case _:
            return await _verify(run)


async def _renew(run: Run, node: Node, later: str = "") -> str:
    writes, inputs = _without_serving_certificate(node), Inputs()
    if kubelet_has_expired(node, run.snapshot.taken):
        writes, inputs = await _new_login(run, await find_signer(run), node)
    inputs |= await _certify_inputs(run, node) | ({"renew-later": later} if later else {})
    record = {layout.RENEWAL: SavedFile(0o600, to_json(Renewal()))}
    await put(run, run.access.host(node), "renew expired certificates", record | writes, inputs)
    return "its certificates are renewed, and not in use yet"


async def _restart(run: Run, node: Node) -> str:
    inputs = _restarting(node, ETCD, APISERVER) | {"kubelet": ""}
    inputs["readers"] = "\n".join(readers_of_renewed(run.snapshot, node))
    await put(run, run.access.host(node), "restart with new certificates", {}, inputs)
    if not run.snapshot.outage:  # There is a quorum to keep.
        await _await_healthy(run, [node.name])
    return "restarted the kubelet, etcd and the API server"


async def await_api(run: Run, rescued: list[Node]) -> str:
    """Wait for the rescued nodes and for the API's address, take the lock, and find the workers."""
    await _await_healthy(run, [node.name for node in rescued])
    borrowed = False

    async def pending() -> str | None:
        nonlocal borrowed
        outage = await find_outage(run.access.api)
        if isinstance(outage, RejectedError) and not borrowed:
            borrowed = await borrow_login(run.access, run.control_planes)
            outage = await find_outage(run.access.api)
        return f"the API ({outage})" if outage else None

    await run.wait("", pending, _START_SECONDS)
    await run.take_lock()
    # A dead worker must not hold up the others.
    run.see(await observe(run.access.without_retries()))
    return "the API answers"


async def _renew_kubelets(run: Run) -> str:
    """Renew the kubelets. A failure waits for `_verify`: the controllers must restart anyway."""
    expired = _expired_kubelets(run)
    if not expired:
        return "no other kubelet's certificate has expired"
    signer = await find_signer(run)

    async def renew(node: Node) -> None:
        try:
            writes, inputs = await _new_login(run, signer, node)
            title = "renew the kubelet's certificate"
            await put(run, run.access.host(node), title, writes, inputs | {"kubelet": ""})
            run.nodes[node.name] = await read_machine(run.access, run.snapshot, node)
        except RefusedError as error:
            run.access.warn(node.name, str(error))
            run.ledger.note(node.name, f"its kubelet is not renewed: {error}")
        else:
            run.reached(node.name, _KUBELET_RENEWED)

    await concurrently(map(renew, expired), _AT_ONCE)
    return f"{len(expired) - len(_expired_kubelets(run))} of {len(expired)} kubelets are renewed"


async def _restart_controllers(run: Run, node: Node) -> str:
    host, inputs = run.access.host(node), _restarting(node, CONTROLLER_MANAGER, SCHEDULER)
    # Without a valid login the controller-manager has kept exiting, so the kubelet would wait.
    inputs |= {"kubelet": "", "renew-only": rescue_plan.CONTROLLER_MANAGER_CONF}
    inputs |= await _certify_inputs(run, node)
    await put(run, host, "restart with new certificates", {}, inputs)
    # The record goes in a job of its own, so that it outlasts a cut before the restart.
    await put(run, host, "end the renewal", {layout.RENEWAL: None}, {})
    return "restarted with new certificates"


async def _verify(run: Run) -> str:
    if failed := [node.name for node in _expired_kubelets(run)]:
        raise RefusedError(f"The kubelet's certificate is still expired on {listed(failed)}.")
    touched = run.ledger.states.keys() & run.nodes.keys()
    await await_kubelets(run, sorted(touched), _START_SECONDS)

    async def pending() -> str | None:
        for node in (node for node in run.control_planes if node.name in touched):
            machine = (await read_machine(run.access, run.snapshot, node)).machine
            for part in filter(node.document, (CONTROLLER_MANAGER, SCHEDULER)):
                if machine and part not in machine.processes:
                    return f"{part} on {node.name} (its log is in /var/log/pods)"
        return None

    await run.wait("", pending, _START_SECONDS)
    for node in run.nodes.values():
        own = node.machine.kubelet_serving if node.machine else None
        if node.unreadable:
            run.access.warn(node.name, f"its kubelet's certificate is unknown. {node.unreadable}")
        elif own and own.expires < run.snapshot.taken and renew_serving(node):
            advice = "a second `kubehop certs renew` renews it"
            run.access.warn(node.name, f"its kubelet still serves an expired certificate: {advice}")
    return "the kubelets are Ready"


async def _certify_inputs(run: Run, node: Node) -> Inputs:
    version, snapshot = manifest_version(node, APISERVER) or node.kubelet, run.snapshot
    kubeadm = await run.access.cache.find(run.access.host(node), node, version, "kubeadm")
    step, cluster = Swap(node.name, version, (), renew=True), snapshot.cluster_configuration
    return certify_inputs(kubeadm, cluster, snapshot.certificates_dir, node, step)


def _expired_kubelets(run: Run) -> list[Node]:
    return [node for node in run.nodes.values() if kubelet_has_expired(node, run.snapshot.taken)]


async def _new_login(run: Run, signer: Signer, node: Node) -> _Changes:
    files = await config_files(run.access.host(node), [layout.KUBELET_CONF])
    writes, inputs = login_files(node, files[layout.KUBELET_CONF], await signer.issue(node.name))
    return {**writes, **_without_serving_certificate(node)}, inputs


def _without_serving_certificate(node: Node) -> dict[str, SavedFile | None]:
    """Remove a self-signed one, so that the kubelet makes a new one when it restarts."""
    roll = renew_serving(node)
    return dict.fromkeys(write.path for write in roll.swap.writes) if roll and roll.swap else {}


def _restarting(node: Node, *parts: str) -> Inputs:
    inputs: Inputs = {"restart": " ".join(filter(node.document, parts))}
    if root := kubelet_root(node):
        inputs["kubelet-root"] = root
    return inputs


async def _await_healthy(run: Run, names: list[str]) -> None:
    async def pending() -> str | None:
        await probe_again(run, [run.nodes[name] for name in names])
        nodes = [run.nodes[name] for name in names]
        if any(NO_SPACE in member.alarms for node in nodes for member in node.etcd):
            raise RefusedError("etcd is full. Run `kubehop etcd defrag` first.")
        # Members of nodes that are left out are no problem here.
        problems = (each for each in control_plane_problems(nodes) if each.subject != "etcd")
        return next((f"{each.subject} ({each.message})" for each in problems), None)

    await run.wait("", pending, _START_SECONDS)
