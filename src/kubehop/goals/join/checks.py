"""What keeps a machine from becoming the model's peer."""

from collections.abc import Iterator

from kubehop.checks.health import control_plane_problems, described, hex_id
from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.diff.pods import flags
from kubehop.facts.endpoints import etcd_data_folder
from kubehop.facts.membership import member_on, members_of, serving
from kubehop.facts.versions import manifest_version, running, stored_version
from kubehop.goals.join.blueprint import Blueprint, is_kubelets_own
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, ETCD, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.plan.restore.files import ABSENT, SOCKET
from kubehop.plan.restore.needed_files import is_under


def check_join(snapshot: Snapshot, blueprint: Blueprint, resumed: bool) -> Iterator[Finding]:
    name = blueprint.candidate.name
    for message, fix in (
        *_unprepared(blueprint),
        *(() if resumed else _in_use(snapshot, blueprint)),
    ):
        yield checks.HOST_NOT_PREPARED.blocker(name, message, fix)
    if tools := blueprint.candidate.machine.missing_tools:
        yield checks.MISSING_TOOL.blocker(name, f"It lacks {listed(tools)}.", "Install them.")
    yield from _missing_files(blueprint)
    for path in blueprint.unadapted:
        message = f"It names {blueprint.model.name} or its address, and is copied as it is."
        fix = "That is right for a list of all nodes. Otherwise correct it afterwards."
        yield checks.UNADAPTED_FILE.warning(f"{name}:{path}", message, fix)
    yield from _check_cluster(snapshot, blueprint)


def versions_of(blueprint: Blueprint) -> dict[str, Version]:
    """Return the version of each binary that the model has."""
    model = blueprint.model
    binaries = model.machine.binaries if model.machine else {}
    versions = {name: each.version for name, each in binaries.items() if each.version}
    return versions | {"kubelet": running(model).kubelet}


def _unprepared(blueprint: Blueprint) -> Iterator[tuple[str, str]]:
    candidate, model = blueprint.candidate, blueprint.model
    if not candidate.arch:
        yield "Kubernetes has no binaries for its processor.", "Use another machine."
    if unrouted := [theirs for theirs, own in candidate.addresses.items() if not own]:
        yield f"`ip route get` finds no way to {listed(unrouted)}.", "Check its network, and `ip`."
    for name, version in versions_of(blueprint).items():
        binary = candidate.machine.binaries.get(name)
        installed = candidate.kubelet if name == "kubelet" else binary and binary.version
        if binary and binary.manager and installed != version:
            message = f"Its package {binary.package} is at {installed}, and must be at {version}."
            yield message, f"Install that version with {binary.manager}, or remove the package."
    own, theirs = (_peer_urls(node) for node in (blueprint.node, model))
    if shared := sorted(own & theirs):
        message = f"Its etcd would get the peer URL of {model.name}, {listed(shared)}."
        yield message, "Choose a node for --like whose peer URL has its address or its Node's name."
    if model.kubelet_flag("--provider-id") or with_drop_ins(model).get("providerID"):
        message = (
            f"The kubelet of {model.name} is given a provider ID, which fits no other machine."
        )
        yield message, "Choose another node for --like, or use `kubeadm join`."


def _peer_urls(node: Node) -> set[str]:
    urls = flags(node.document(ETCD) or {}, ETCD).get("--initial-advertise-peer-urls", "")
    return set(urls.split(",")) - {""}


def _in_use(snapshot: Snapshot, blueprint: Blueprint) -> Iterator[tuple[str, str]]:
    candidate, data = blueprint.candidate, etcd_data_folder(blueprint.model)
    signs = [p for p in (layout.KUBELET_CONF, f"{data}/member") if _has(blueprint, p)]
    signs += [path for path in map(layout.path_of, STATIC_PODS) if path in candidate.machine.files]
    if signs:
        message = f"It is or was a node: it has {listed(signs)}."
        yield message, "If you are sure that it is not needed as one, run `kubeadm reset` there."
    for node in snapshot.nodes:
        if node.name == candidate.name or node.address == blueprint.node.address:
            message = f"The Node {node.name} has its name or its address."
            yield message, f"If that one is dead, first run `kubehop nodes remove {node.name}`."


def _has(blueprint: Blueprint, path: str) -> bool:
    return blueprint.present.get(path, ABSENT) != ABSENT


def _missing_files(blueprint: Blueprint) -> Iterator[Finding]:
    served = [need.path for need in blueprint.needs if need.served_from]
    for need in {need.path: need for need in blueprint.needs if need.must_be}.values():
        if need.must_be == "socket":
            is_met = blueprint.present.get(need.path) == SOCKET or is_under(need.path, served)
        else:
            copied = any(is_under(path, [need.path]) for path in blueprint.files)
            is_met = copied or _has(blueprint, need.path)
        if not is_met:
            fix = "Put it on the machine, or start the program that makes it."
            if is_kubelets_own(need):
                fix = "Have one made for this machine, and put it there."
            subject = f"{blueprint.candidate.name}:{need.path}"
            yield checks.NEEDED_FILE.blocker(
                subject, f"It is missing, and {need.by} names it.", fix
            )


def _check_cluster(snapshot: Snapshot, blueprint: Blueprint) -> Iterator[Finding]:
    model, name = blueprint.model, blueprint.candidate.name
    nodes = [node for node in serving(snapshot.control_planes) if node.name != name]
    needed = {"ca", "front-proxy-ca", *(["etcd/ca"] if model.document(ETCD) else [])}
    holders = [model] if model.control_plane else nodes
    needed = needed if model.control_plane else {"ca"}
    if not any(node.machine and needed <= set(node.machine.signers) for node in holders):
        message = "The keys of the CAs are not on the control-plane nodes."
        yield checks.EXTERNAL_CA.blocker(name, message, "Have it signed, and use `kubeadm join`.")
    if not model.control_plane and snapshot.takes_writes:
        return
    yield from (each for each in control_plane_problems(nodes) if each.subject != "etcd")
    if not model.control_plane:
        return
    if not snapshot.cluster_configuration.get("controlPlaneEndpoint"):
        message = "The cluster has no controlPlaneEndpoint, so no client would use a second node."
        yield checks.HOST_NOT_PREPARED.blocker(name, message, "Give the cluster one first.")
    if (version := manifest_version(model, APISERVER)) != stored_version(snapshot):
        message = f"{model.name} is at {version}, and kubeadm-config at {stored_version(snapshot)}."
        yield checks.HOST_NOT_PREPARED.blocker(name, message, "Finish the upgrade first.")
    members = members_of(snapshot)
    known = {member_on(node, members) for node in (*nodes, blueprint.node)}
    for member in (each for each in members if each not in known):
        yield checks.ETCD_UNHEALTHY.blocker(
            "etcd",
            f"The member {described(member)} is not known to run. One more would raise the quorum.",
            f"Bring it back, or run `kubehop nodes remove {member.name or hex_id(member)}`.",
        )
