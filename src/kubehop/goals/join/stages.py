"""Carry out the steps of a join."""

from kubehop.checks.health import control_plane_problems
from kubehop.concurrently import concurrently
from kubehop.diff.manifest_flags import with_flags
from kubehop.diff.merge import apply_edits
from kubehop.diff.pods import flags
from kubehop.errors import RefusedError
from kubehop.facts.membership import member_on
from kubehop.facts.versions import stored_version
from kubehop.goals.join.blueprint import OWN_KUBECONFIGS, Blueprint, is_manifest, own_credentials
from kubehop.goals.join.checks import versions_of
from kubehop.goals.rotate.keys import remove_keys
from kubehop.host.job import Inputs, file_inputs, one_per_line
from kubehop.host.scripts import script
from kubehop.kube.client import ApiError
from kubehop.kube.fence import lift_fence
from kubehop.kubeadm.kubelet_login import login_files
from kubehop.kubeadm.node_config import node_config
from kubehop.model import layout
from kubehop.model.cluster.snapshot import JOINING_MARK
from kubehop.model.difference import Difference
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.restore import SavedFile
from kubehop.model.planning.steps import Install
from kubehop.model.value import Document
from kubehop.observe.nodes import read_node
from kubehop.plan.certificates import NAMES, served_names
from kubehop.steps.context import Run
from kubehop.steps.etcd_members import change_members
from kubehop.steps.kubelet_logins import await_kubelets, find_signer
from kubehop.steps.node_files import put
from kubehop.steps.precautions.balancer import call_balancer
from kubehop.steps.precautions.gates import await_gates

_START_SECONDS = 600  # The kubelet may have to pull the images.
_FENCE_SECONDS = 30


async def register(run: Run, node: Document) -> str:
    api, name = run.access.api, node["metadata"]["name"]
    await lift_fence(api, name)

    async def pending() -> str | None:
        try:
            await api.briefly().ensure("/api/v1/nodes", node)
        except RefusedError as error:  # Admission takes a moment to forget a fence.
            if isinstance(error, ApiError) and "kubehop" not in str(error):
                raise
            return f"the API to accept the Node ({error})"
        return None

    await run.wait(name, pending, _FENCE_SECONDS)
    return "its Node is created"


async def install(run: Run, blueprint: Blueprint) -> str:
    """Give the machine its binaries, files and certificates, and start its kubelet."""
    node, host = blueprint.node, run.access.host(blueprint.node)
    if layout.ROTATION_FILE in blueprint.candidate.machine.files:
        await remove_keys(run, [node])  # It left during a rotation, and still has its keys.
    files: dict[str, SavedFile | None] = {f"{layout.REMOVED}/node": None}
    files |= {path: file for path, file in blueprint.files.items() if not is_manifest(path)}
    pem = await (await find_signer(run)).issue(node.name)
    login, inputs = login_files(node, blueprint.files[layout.KUBELET_CONF], pem)
    inputs |= file_inputs((), await _staged_binaries(run, blueprint))
    if node.control_plane:
        inputs |= await _certify_inputs(run, blueprint)
    inputs |= {"kubelet": "", "enable": "", "folders": blueprint.folders}
    await put(run, host, "join: install", files | login, inputs)
    return "its kubelet runs"


async def add_member(run: Run, blueprint: Blueprint) -> str:
    node, path = blueprint.node, layout.path_of(ETCD)
    own = flags(node.document(ETCD) or {}, ETCD)
    urls = tuple(own["--initial-advertise-peer-urls"].split(","))
    await await_gates(run)
    members = await change_members(
        run,
        blueprint.model,
        "to add the learner",
        is_done=lambda members: any(set(each.urls) == set(urls) for each in members),
        request=lambda client: client.add_learner(urls),
    )
    new = member_on(node, members)
    assert new
    names = {each: node.name if each == new else each.name for each in members}
    peers = ",".join(f"{name}={url}" for each, name in names.items() for url in each.urls)
    joining = {
        "--name": node.name,
        "--initial-cluster": peers,
        "--initial-cluster-state": "existing",
    }
    file = blueprint.files[path]
    manifest = file._replace(data=with_flags(file.data.decode(), ETCD, joining).encode())
    if path not in blueprint.candidate.machine.files:  # Another order of peers would restart it.
        await put(run, run.access.host(node), "join: start etcd", {path: manifest}, {})
    await change_members(
        run,
        blueprint.model,
        f"on {node.name} to catch up (its log is in /var/log/pods)",
        is_done=lambda members: any(each.id == new.id and not each.learner for each in members),
        request=lambda client: client.promote(new.id),
    )
    return "its etcd member votes"


async def start_control_plane(run: Run, blueprint: Blueprint) -> str:
    node = blueprint.node
    paths = [layout.path_of(part) for part in STATIC_PODS if part != ETCD]
    files = {path: blueprint.files[path] for path in (*blueprint.plugins, *paths)}
    await put(run, run.access.host(node), "join: start the control plane", files, {})

    async def pending() -> str | None:
        now = await read_node(run.access, run.snapshot, node)
        if not now.machine:
            raise RefusedError(now.unreadable)
        stopped = [
            part for part in filter(now.document, STATIC_PODS) if part not in now.machine.processes
        ]
        unhealthy = [
            each.subject for each in control_plane_problems([now]) if each.subject != "etcd"
        ]
        return next((f"{each} (its log is in /var/log/pods)" for each in stopped + unhealthy), None)

    await run.wait(node.name, pending, _START_SECONDS)
    return "its control plane is healthy"


async def start_other_pods(run: Run, blueprint: Blueprint) -> str:
    files = {path: blueprint.files[path] for path in blueprint.other_pods}
    await put(run, run.access.host(blueprint.node), "join: start static pods", files, {})
    return "its other static pods are in place"


async def finish(run: Run, blueprint: Blueprint) -> str:
    node = blueprint.node
    await await_kubelets(run, [node.name], _START_SECONDS)
    if node.control_plane:
        await call_balancer(run.access, run.limits, node, "restore")
    unmarked = {"metadata": {"annotations": {JOINING_MARK: None}}}
    await run.access.api.patch(f"/api/v1/nodes/{node.name}", unmarked)
    return f"Ready, as the peer of {blueprint.model.name}"


async def _staged_binaries(run: Run, blueprint: Blueprint) -> list[Install]:
    """Fetch the model's binaries, but for those that a package has put in the same place."""
    node, model = blueprint.node, blueprint.model.machine
    assert model

    async def staged(name: str) -> Install:
        version = versions_of(blueprint)[name]
        source = await run.access.cache.stage(run.access.host(node), node, version, name)
        return Install(source, model.binaries[name].path)

    owned = {each.path for each in blueprint.candidate.machine.binaries.values() if each.manager}
    wanted = (name for name in versions_of(blueprint) if model.binaries[name].path not in owned)
    return await concurrently(map(staged, wanted))


async def _certify_inputs(run: Run, blueprint: Blueprint) -> Inputs:
    """Return the inputs of kubeadm/shell/join.sh. Names that were added by hand carry over."""
    node, model, adapter = blueprint.node, blueprint.model, blueprint.adapter
    assert model.machine
    host, version, pki = (
        run.access.host(node),
        stored_version(run.snapshot),
        run.snapshot.certificates_dir,
    )
    names = (
        Difference(path, "", None, [adapter.text(each) for each in served])
        for certificate, path in NAMES.items()
        if (served := served_names(model, certificate))
        and (path[0] != ETCD or model.document(ETCD))
    )
    cluster = apply_edits(run.snapshot.cluster_configuration, names)
    servers = {
        name: adapter.server(model.machine.servers[f"{name}.conf"]) for name in OWN_KUBECONFIGS
    }
    title = cluster.get("clusterName") or "kubernetes"
    if "kubectl" not in model.machine.binaries:  # The node's scripts need one.
        await run.access.cache.stage(host, node, version, "kubectl")
    return {
        "certify": script("kubeadm/join"),
        "kubeadm": await run.access.cache.stage(host, node, version, "kubeadm"),
        "config.yaml": node_config(cluster, node, version),
        "pki-dir": pki,
        "stale": one_per_line(own_credentials(model, pki)),
        "servers": one_per_line(f"{name} {title} {server}" for name, server in servers.items()),
    }
