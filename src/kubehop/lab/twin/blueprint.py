"""What a twin of a cluster is to be, worked out from a snapshot alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubehop import yamlio
from kubehop.diff.pods import flags, host_path, spec_of
from kubehop.diff.shapes.flags import kubelet_flags
from kubehop.errors import RefusedError
from kubehop.facts.pools import is_external, is_windows
from kubehop.facts.versions import running
from kubehop.lab.bootstrap import kubeadm_config
from kubehop.lab.site import Site
from kubehop.lab.spec import Spec
from kubehop.lab.twin import stored
from kubehop.lab.twin.portable import MACHINE, against_edit, against_flag, against_volume
from kubehop.lab.twin.stand_ins import STAND_INS
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.plan import Plan
from kubehop.model.rehearsal import Gap
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.plan.edits.find import Key, Tracked, edit_id, recorded_patches, track
from kubehop.plan.upgrade.hop_targets import may_roll

# The least and the most that a twin has, where the cluster has as many.
_CONTROL_PLANES, _WORKERS = (3, 3), (2, 4)
# From this release on, kubeadm gives a newer etcd flags that the lab's one build rejects.
_NEEDS_ETCD_PIN, _ETCD_PIN = Version(1, 34, 0), "3.5.21-0"
_USUAL_KUBELET_FLAGS = {
    *("--bootstrap-kubeconfig", "--config", "--container-runtime", "--kubeconfig", "--node-ip"),
    *("--container-runtime-endpoint", "--hostname-override", "--pod-infra-container-image"),
}


@dataclass(frozen=True)
class Blueprint:
    spec: Spec
    models: dict[str, Node]
    """By the twin's name for each."""
    tracked: dict[Key, Tracked]
    gaps: tuple[Gap, ...]


def blueprint(snapshot: Snapshot, plan: Plan, site: Site) -> Blueprint:
    version = _version(snapshot, plan)
    tracked = track(snapshot, {addon.name: addon for addon in plan.addons})
    planes, odd_planes = _models(snapshot.control_planes, _CONTROL_PLANES, plan, tracked)
    linux = [node for node in snapshot.nodes if not node.control_plane and not is_windows(node)]
    workers, odd_workers = _models(linux, _WORKERS, plan, tracked)
    stock = {
        part: each.base for part in STATIC_PODS if (each := tracked.get((planes[0].name, part)))
    }
    cluster, cluster_gaps = stored.cluster_config(snapshot.cluster_configuration, stock)
    labs_own = yamlio.load_all(kubeadm_config(Spec(str(version))), "the lab's config")[2]
    kubelet, kubelet_gaps = stored.kubelet_config(snapshot.kubelet_configuration, labs_own)
    left_out = [
        Gap(n, "The twin has too few nodes to copy this kind of node.")
        for n in odd_planes + odd_workers
    ]
    gaps = [*cluster_gaps, *kubelet_gaps, *left_out, *_gaps(snapshot, plan, tracked)]
    if ETCD in stock and plan.request.target >= _NEEDS_ETCD_PIN:
        cluster.setdefault("etcd", {}).setdefault("local", {})["imageTag"] = _ETCD_PIN
        gaps.append(Gap("etcd's image tag", f"The lab's etcd needs it pinned at {_ETCD_PIN}."))
    models = [*planes, *workers]
    versions = {running(node).kubelet for node in models}
    versions |= {hop.version for hop in plan.hops} | {stage.version for stage in plan.stages}
    manifests = [
        (part, document)
        for (_, part), each in tracked.items()
        if part in STATIC_PODS
        for document in (each.base, each.live)
    ]
    files, stood_in = _files(manifests)
    spec = Spec(
        str(version),
        len(planes),
        len(workers),
        upgrade_to=[str(each) for each in sorted(versions)],
        external_etcd=ETCD not in stock,
        cluster_config=cluster,
        kubelet_config=kubelet,
        skip_init_phases=[f"addon/{each.name}" for each in plan.addons if each.state == "absent"],
        files=files,
        site=site,
    )
    named = dict(zip(spec.nodes, models, strict=True))
    return Blueprint(spec, named, tracked, tuple(dict.fromkeys([*gaps, *stood_in])))


def _version(snapshot: Snapshot, plan: Plan) -> Version:
    if plan.is_empty:
        raise RefusedError(
            f"There is nothing to do for {plan.request.target}. Name a later release."
        )
    version, *others = {running(node).apiserver for node in snapshot.control_planes}
    if others or not version or version != snapshot.stored_version:
        raise RefusedError(
            "The control plane is between two versions, and a twin can boot at only one. "
            "Finish the hop with `kubehop upgrade apply` first."
        )
    return version


def _models(
    nodes: Sequence[Node], counts: tuple[int, int], plan: Plan, tracked: Mapping[Key, Tracked]
) -> tuple[list[Node], list[str]]:
    """Choose the nodes to copy, one of each kind first. Also name the kinds that are left out."""
    edits: dict[str, set[str]] = defaultdict(set)
    for (name, target), each in tracked.items():
        edits[name] |= {edit_id(target, edit) for edit in each.edits}
    kinds: dict[object, str] = {}
    for node in nodes:
        patches = tuple(recorded_patches(node).items())
        kind = node.kubelet, may_roll(node, plan.request), frozenset(edits[node.name]), patches
        kinds.setdefault(kind, node.name)
    least, most = counts
    names = list(kinds.values())
    ranked = list(dict.fromkeys([*names, *(node.name for node in nodes)]))
    chosen = ranked[: min(most, max(least, len(names)))]
    return [node for node in nodes if node.name in chosen], names[most:]


def _gaps(snapshot: Snapshot, plan: Plan, tracked: Mapping[Key, Tracked]) -> Iterator[Gap]:
    for (_, target), each in tracked.items():
        for edit in each.edits:
            if why := against_edit(target, edit, each.live):
                yield Gap(f"{target} {edit.label}", why)
    for addon in plan.addons:
        if addon.state == "foreign":
            yield Gap(addon.name, "The twin runs kubeadm's addon, labelled as foreign.")
    for node in snapshot.nodes:
        if is_windows(node) or is_external(node, plan.request.pools):
            yield Gap("external pools", "The twin has nothing that replaces machines.")
        for flag in sorted(kubelet_flags(node).keys() - _USUAL_KUBELET_FLAGS):
            yield Gap(f"kubelet {flag}", MACHINE)
        if not (machine := node.machine):
            continue
        if manager := max((binary.manager for binary in machine.binaries.values()), default=""):
            yield Gap(f"{manager} packages", "The twin's programs are plain files.")
        if node.control_plane and "ca" not in machine.signers:
            yield Gap("the external CA", "The twin has its own CA, and renews with it.")


def _files(manifests: list[tuple[str, Document]]) -> tuple[dict[str, str], list[Gap]]:
    """Return the files that the pods need on the node in order to start."""
    files, named, gaps = {}, {}, []
    for part, manifest in manifests:
        for volume in spec_of(manifest).get("volumes") or ():
            host = volume.get("hostPath") or {}
            if host.get("type") in ("File", "Directory") and not against_volume(volume):
                ending = "/" if host["type"] == "Directory" else ""
                files[host["path"].rstrip("/") + ending] = ""
        for flag, value in flags(manifest, part).items():
            if flag in STAND_INS and not against_flag(part, flag, [value], manifest):
                path = str(host_path(manifest, part, value))
                if not path.endswith("/pki/ca.crt"):
                    named[path] = STAND_INS[flag]()
                    gaps.append(Gap(f"{part} {flag}", "A harmless file stands in for yours."))
    return files | named, gaps
