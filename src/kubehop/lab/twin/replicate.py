"""Give a booted twin the cluster's hand edits, kubelets and choices, and see later what is left."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from kubehop import yamlio
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits, holds
from kubehop.diff.pods import tag
from kubehop.facts.ownership import WORKLOADS
from kubehop.facts.versions import choices_object, choices_of, running
from kubehop.lab import bootstrap
from kubehop.lab.access import Access
from kubehop.lab.shell import LabError, wait_for
from kubehop.lab.twin.blueprint import Blueprint
from kubehop.lab.twin.portable import against_edit
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.planning.plan import Plan
from kubehop.model.value import Document
from kubehop.plan.edits.find import CLUSTER
from kubehop.plan.upgrade.hop_targets import may_roll

HELD = "kubehop.io/held"
"""The label of workers that the request leaves alone."""
_SYSTEM = "--namespace=kube-system"


class Copied(NamedTuple):
    node: str
    target: str
    edit: Difference


def resemble(twin: Access, design: Blueprint, snapshot: Snapshot, plan: Plan) -> list[Copied]:
    """Give the twin the cluster's hand edits, kubelets and choices. Returns the copied edits."""
    copied = [*_kubelets(twin, design), *_addons(twin, design, plan), *_manifests(twin, design)]
    if layout.CHOICES in snapshot.objects:
        choices = json.dumps(choices_object(choices_of(snapshot)))
        twin.kubectl("create", "--filename=-", stdin=choices)
    for name, model in design.models.items():
        if not model.control_plane and not may_roll(model, plan.request):
            twin.kubectl("label", "node", name, f"{HELD}=")
    return copied


def survival(twin: Access, copied: Iterable[Copied]) -> dict[str, bool]:
    """Tell whether the twin still has each edit, by a name for the edit."""
    read = cache(partial(_read, twin))
    return {
        f"{target} {edit.label}{f' on {node}' if node else ''}": holds(read(node, target), edit)
        for node, target, edit in copied
    }


def _kubelets(twin: Access, design: Blueprint) -> Iterator[Copied]:
    versions = {name: str(running(model).kubelet) for name, model in design.models.items()}
    for name, version in versions.items():
        edits = _copy_file(twin, design, name, KUBELET)
        if version != twin.spec.version:
            tools = () if design.models[name].control_plane else ("kubeadm", "kubectl")
            bootstrap.install(twin, name, version, "kubelet", *tools)
        if edits or version != twin.spec.version:
            twin.ssh(name, "systemctl restart kubelet")
        yield from edits

    def lagging() -> str | None:
        shown = "--output=jsonpath={range .items[*]}{.metadata.name}={..kubeletVersion} {end}"
        reported = twin.run("kubectl", "get", "nodes", shown).stdout.split()
        return ", ".join(n for n, version in versions.items() if f"{n}=v{version}" not in reported)

    wait_for(lagging, seconds=180, pause=1)
    bootstrap.wait_until_ready(twin, versions)


def _addons(twin: Access, design: Blueprint, plan: Plan) -> Iterator[Copied]:
    for addon in plan.addons:
        key = WORKLOADS[addon.name]
        if addon.state == "foreign":
            twin.kubectl("label", _SYSTEM, key, "app.kubernetes.io/managed-by=somebody-else")
        elif tracked := design.tracked.get((CLUSTER, key)):
            edits = [each for each in tracked.edits if not against_edit(key, each, tracked.live)]
            edited = apply_edits(_read(twin, CLUSTER, key), edits)
            del edited["metadata"]["resourceVersion"]
            twin.kubectl("replace", "--filename=-", stdin=json.dumps(edited))
            twin.kubectl("rollout", "status", _SYSTEM, key, "--timeout=180s")
            yield from (Copied(CLUSTER, key, each) for each in edits)


def _manifests(twin: Access, design: Blueprint) -> Iterator[Copied]:
    """Copy the edits of the manifests, on all nodes at once: nothing depends on a twin yet."""
    before, pods = _ready_pods(twin), set()
    for name in design.models:
        for part in STATIC_PODS:
            if edits := _copy_file(twin, design, name, part):
                pods.add(f"{part}-{name}")
                yield from edits

    def unchanged() -> str | None:
        ready = _ready_pods(twin)
        return ", ".join(sorted(pod for pod in pods if ready.get(pod) in (None, before.get(pod))))

    try:
        wait_for(unchanged, seconds=300, pause=1)
        bootstrap.wait_until_ready(twin, design.models)
    except LabError as error:
        raise LabError(
            f"The twin does not start with the cluster's hand edits. {error} "
            "With --keep-twin, its logs stay in /var/log/pods."
        ) from None


def _copy_file(twin: Access, design: Blueprint, node: str, target: str) -> list[Copied]:
    """Copy the edits of one file.

    They are found by comparing with the twin's own file, which brings along what the node's patches
    did.
    """
    if not (tracked := design.tracked.get((design.models[node].name, target))):
        return []
    stock = _read(twin, node, target)
    edits = [e for e in compare(stock, tracked.live) if not against_edit(target, e, tracked.live)]
    if tag(stock, target) != tag(tracked.live, target):  # A pinned etcd takes other flags.
        edits = [edit for edit in edits if not holds(tracked.base, edit)]
    if edits:
        twin.put(node, layout.path_of(target), yamlio.dump(apply_edits(stock, edits)))
    return [Copied(node, target, edit) for edit in edits]


def _read(twin: Access, node: str, target: str) -> Document:
    if node == CLUSTER:
        return yamlio.load(twin.kubectl("get", _SYSTEM, target, "--output=json"), target)
    return yamlio.load(twin.ssh(node, f"cat {layout.path_of(target)}"), target)


def _ready_pods(twin: Access) -> dict[str, str]:
    """Return the UID of each Ready pod. A static pod's UID changes with its manifest."""
    done = twin.run("kubectl", "get", "pods", _SYSTEM, "--output=json", "--request-timeout=5s")
    pods = [] if done.returncode else json.loads(done.stdout)["items"]
    return {p["metadata"]["name"]: p["metadata"]["uid"] for p in pods if bootstrap.is_ready(p)}
