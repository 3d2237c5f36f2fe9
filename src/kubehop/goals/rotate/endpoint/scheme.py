"""Put the new name on the certificates, test it from every node, and move each kubeconfig."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from cryptography import x509
from msgspec.structs import replace

from kubehop.config.settings import Settings
from kubehop.diff.merge import apply_edits
from kubehop.engine.approval import require_unblocked
from kubehop.errors import InputError
from kubehop.facts.endpoints import advertised, host_of, https_url, is_own_server
from kubehop.facts.kubeconfigs import servers_in
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.endpoint.addresses import general_name, moved, read_endpoint
from kubehop.goals.rotate.endpoint.checks import check_detours, check_other_users, check_reach
from kubehop.goals.rotate.kubeconfigs import edit_entries, is_kubeconfig
from kubehop.goals.rotate.nodes import Change, lineage, on_control_plane, on_workers
from kubehop.goals.rotate.scheme import Scheme, Stage, Task, Turn, sides
from kubehop.goals.rotate.stored_config import store_settings
from kubehop.host.collect import config_files, usual_files
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER, THE_KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.steps import Action
from kubehop.model.records import Rotation
from kubehop.observe.access import Access
from kubehop.observe.nodes import DEFAULT_PKI
from kubehop.plan.certificates import served_names
from kubehop.steps.context import Run
from kubehop.steps.objects import await_rollout

KEY = "controlPlaneEndpoint"
_LOCAL_CONFS = ("/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf")


@dataclass(frozen=True)
class Endpoint(Scheme):
    new: str
    """As `read_endpoint` returns it."""

    subject = "endpoint"

    async def choose(self, access: Access, snapshot: Snapshot) -> dict[str, str] | None:
        first, stored = snapshot.control_planes[0], snapshot.cluster_configuration.get(KEY)
        address, port = advertised(first)
        old = read_endpoint(str(stored), port) if stored else ""
        if old in ("", self.new):  # After an edit by hand, only kubeadm-config has the new one.
            known = f"https://{old}" if old else https_url(address, port)
            old = read_endpoint(await _published(access.api) or known, 443)
        if stored and old == self.new:
            return None
        lacking = [node.name for node in snapshot.control_planes if not _serves(node, self.new)]
        return {"old": old, "new": self.new, "lacking": ",".join(lacking)}

    def require_same(self, rotation: Rotation) -> None:
        if (new := rotation.facts["new"]) != self.new:
            raise InputError(f"The move to {new} has not ended. Finish it, or add --abort to it.")

    def stages(self, snapshot: Snapshot, rotation: Rotation) -> list[Stage]:
        coming, host = rotation.facts[sides(rotation)[1]], host_of(self.new)
        server = (APISERVER, CONTROLLER_MANAGER)
        text = f"add {host} to apiserver.crt"
        naming = on_control_plane(snapshot, "name", text, server, partial(_want_name, True))
        text = f"take {host} off apiserver.crt"
        unnaming = on_control_plane(snapshot, "name", text, server, partial(_want_name, False))

        text, clients = f"point the kubeconfigs at {coming}", [THE_KUBELET]
        if any(map(_has_remote_controllers, snapshot.control_planes)):
            clients += [CONTROLLER_MANAGER, SCHEDULER]
        testing = Action("test", "", f"reach {coming} from every node", seconds=5)
        objects = f"point cluster-info and kube-proxy at {coming}"
        switch = [
            Task(testing, _test),
            *on_control_plane(snapshot, "switch", text, clients, _want_kubeconfigs),
            on_workers(snapshot, "switch", f"on the workers, {text}", _want_kubeconfigs),
            Task(Action("switch", "", objects, seconds=60, restarts=("kube-proxy",)), _switch),
        ]
        late = on_workers(snapshot, "switch", "move workers that were down", _want_kubeconfigs)
        storing = Action("store", "", f"store {coming} in kubeadm-config", seconds=1)
        last = unnaming if rotation.aborted else [Task(storing, _store)]
        return [Stage("name", naming), Stage("switch", switch), Stage("store", [late, *last])]

    async def check(
        self, access: Access, snapshot: Snapshot, rotation: Rotation, is_last: bool
    ) -> list[Finding]:
        if rotation.aborted:
            return []
        findings = await check_other_users(access, snapshot, rotation.facts["old"])
        findings += check_detours(snapshot, rotation.facts["old"], self.new)
        if "name" in rotation.begun:
            return findings
        for node in snapshot.control_planes:
            if node.machine and "ca" not in node.machine.signers and not _serves(node, self.new):
                message = "The key that signs apiserver.crt is not on the node."
                fix = f"First put a certificate with the name {host_of(self.new)} there."
                findings.append(checks.EXTERNAL_CA.blocker(node.name, message, fix, waivable=False))
        return findings + await check_reach(access, snapshot.nodes, self.new, by_its_name=False)


async def _published(api: Api) -> str:
    data = (await api.find(layout.CLUSTER_INFO) or {}).get("data") or {}
    return next(iter(servers_in(data.get("kubeconfig", ""))), "")


def _serves(node: Node, endpoint: str) -> bool:
    return str(general_name(endpoint).value) in map(
        str.lower, served_names(node, "apiserver") or ()
    )


def _has_remote_controllers(node: Node) -> bool:
    """Before 1.19, kubeadm gave them the shared endpoint and not the node's own address."""
    servers = node.machine.servers if node.machine else {}
    own = (servers.get(path.rpartition("/")[2]) for path in _LOCAL_CONFS)
    return any(server and not is_own_server(node, server) for server in own)


async def _want_name(wanted: bool, turn: Turn, node: Node) -> Change:
    """The certificate keeps its key, and all its other names."""
    facts, folder = turn.rotation.facts, turn.run.snapshot.certificates_dir
    if node.name not in facts["lacking"].split(",") or _serves(node, facts["new"]) == wanted:
        return Change({}, {})
    paths = [f"{folder}/{name}.{kind}" for name in ("apiserver", "ca") for kind in ("crt", "key")]
    present = await config_files(turn.run.access.host(node), paths)
    leaf, key, ca, ca_key = (present[path].data.decode(errors="replace") for path in paths)
    model, *chain = pki.certificates_in(leaf)
    name = general_name(facts["new"])
    names = model.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    names = x509.SubjectAlternativeName([*(n for n in names if n != name), *[name] * wanted])
    signer = pki.Authority(pki.certificates_in(ca)[0], pki.keys_in(ca_key)[0])
    new = pki.reissued(model, pki.keys_in(key)[0], signer, datetime.now(UTC), names)
    return Change(present, {paths[0]: pki.as_pem([new, *chain])}, lineage(node))


async def _test(turn: Turn) -> str:
    run, coming = turn.run, turn.rotation.facts[sides(turn.rotation)[1]]
    require_unblocked(await check_reach(run.access, run.nodes.values(), coming, by_its_name=True))
    return f"every node reaches {coming}"


async def _want_kubeconfigs(turn: Turn, node: Node) -> Change:
    leaving, coming = (turn.rotation.facts[side] for side in sides(turn.rotation))
    present, _ = await usual_files(turn.run.access.host(node), DEFAULT_PKI)
    paths = list(filter(is_kubeconfig, present))
    if node.control_plane and is_own_server(node, f"https://{leaving}"):
        paths = [path for path in paths if path not in _LOCAL_CONFS]
    texts = {path: present[path].data.decode(errors="replace") for path in paths}
    wanted = {p: new for p, text in texts.items() if (new := moved(text, leaving, coming)) != text}
    return Change(present, wanted, lineage(node))


async def _switch(turn: Turn) -> str:
    await point_objects(turn.run, *(turn.rotation.facts[side] for side in sides(turn.rotation)))
    return "cluster-info and kube-proxy have moved"


async def point_objects(run: Run, leaving: str, coming: str) -> None:
    """Move the kubeconfigs that the API holds, and restart kube-proxy."""
    api, move = run.access.api, partial(moved, old=leaving, new=coming)
    await edit_entries(api, layout.CLUSTER_INFO, move, "kubeconfig")
    await edit_entries(api, layout.api_path(layout.PROXY_CONFIG), move, "kubeconfig.conf")
    if await api.find(path := layout.api_path(layout.PROXY)):
        # The annotation of `kubectl rollout restart`, which is known to be no hand edit.
        stamp = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
        await api.patch(path, {"spec": {"template": {"metadata": {"annotations": stamp}}}})
        await await_rollout(run, layout.PROXY)


async def _store(turn: Turn) -> str:
    facts = turn.rotation.facts
    await store_settings(turn.run, partial(with_endpoint, facts["new"]))
    return f"{KEY} is {facts['new']}"


def with_endpoint(new: str, now: Settings) -> Settings:
    """The old name goes to certSANs, so that nodes which join later serve its clients too."""
    edits = [Difference((KEY,), "", None, new)]
    names = list((now.cluster.get("apiServer") or {}).get("certSANs") or ())
    if (old := host_of(str(now.cluster.get(KEY) or ""))) not in ("", host_of(new), *names):
        edits.append(Difference(("apiServer", "certSANs"), "", None, [*names, old]))
    return replace(now, cluster=apply_edits(now.cluster, edits))
