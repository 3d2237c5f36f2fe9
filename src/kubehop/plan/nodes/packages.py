"""Nodes whose kubelet belongs to apt or dnf: which packages move, when, and what is in the way."""

from collections.abc import Sequence
from typing import NamedTuple

from kubehop.model import layout
from kubehop.model.cluster.machine import Binary
from kubehop.model.cluster.packages import Offer, Package, Packages
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning import checks
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Install
from kubehop.model.version import Version
from kubehop.plan.builder import HopBuilder

_COMPANIONS = ("cri-tools", "kubernetes-cni")
"""They come from the same repository, and are held only so that they move with the rest."""
_OR_IN_PLACE = (
    f"To replace the files and leave the packages, pass --waive {checks.PACKAGED_KUBELET.name}."
)
_PROBLEMS = {
    "unreadable": (checks.PACKAGES_UNREADABLE, "Fix the package manager, and plan again."),
    "repository": (
        checks.PACKAGE_REPOSITORY,
        "Give the node a reachable package repository for that minor version, with its signing "
        "key.",
    ),
    "missing": (
        checks.PACKAGE_MISSING,
        "Add that version to the mirror, or choose a release that the mirror has.",
    ),
    "conflict": (
        checks.PACKAGE_CONFLICT,
        "Add what it needs to the mirror, or remove what conflicts.",
    ),
}


class Delivery(NamedTuple):
    """How new binaries reach their place in one step."""

    files: tuple[Install, ...] = ()
    packages: Packages | None = None


def manager_of(node: Node, request: Request) -> str:
    """Name the package manager that upgrades the node. Empty if it gets plain binaries."""
    kubelet = _binaries(node).get("kubelet")
    return kubelet.manager if kubelet and not request.waives(checks.PACKAGED_KUBELET.name) else ""


def outdated_packages(node: Node, version: Version) -> dict[str, str]:
    """Return, by binary, the package to upgrade.

    The kubelet's is always there, since the one on disk may not be the one that runs.
    """
    return {
        name: binary.package
        for name, binary in _binaries(node).items()
        if binary.manager and (name == "kubelet" or not binary.version or binary.version < version)
    }


def deliver_kubeadm(hop: HopBuilder, node: Node) -> Delivery:
    """Plan the install of kubeadm, which comes before the drain."""
    name = outdated_packages(node, hop.version).get("kubeadm")
    offer = _offer(hop, node) if name else None
    if not name or not offer:
        return Delivery(tuple(hop.state.install(node, "kubeadm", hop.version)))
    own = [each for each in offer.together.installs if each.name == name]
    alone = tuple(dict.fromkeys((*own, *offer.kubeadm.installs))) if offer.kubeadm else ()
    kubelet = _binaries(node)["kubelet"].package
    takes_kubelet = any(each.name == kubelet for each in alone)
    if not offer.kubeadm or (takes_kubelet and hop.state.running[node.name].kubelet < hop.version):
        return Delivery()  # The swap installs it.
    if takes_kubelet or not hop.state.install(node, "kubeadm", hop.version):
        return Delivery()
    return Delivery((), _packages(hop, node, offer, alone, offer.kubeadm.removes))


def deliver_kubelet(hop: HopBuilder, node: Node) -> Delivery:
    """Plan a swap's installs: the kubelet, kubectl, and a packaged kubeadm that is behind."""
    builder, kubelet = hop.builder, _binaries(node).get("kubelet")
    if not kubelet:
        hop.block(checks.NODE_UNREADABLE, node.name, "No kubelet was found.", "Start the kubelet.")
        return Delivery()
    kubectl = tuple(hop.state.install(node, "kubectl", hop.version))
    if not (offer := _offer(hop, node)):
        if kubelet.package and not manager_of(node, builder.request):
            _object_to_owner(hop, node, kubelet)
        return Delivery((Install(layout.staged(hop.version, "kubelet"), kubelet.path), *kubectl))

    names, installs = outdated_packages(node, hop.version), offer.together.installs
    # A kubeadm that lags is how a later run knows that the node still needs `upgrade node`.
    stored = hop.state.stored == hop.version
    if "kubeadm" in names and not (stored and hop.state.install(node, "kubeadm", hop.version)):
        separable = offer.kubeadm and all(p.name != kubelet.package for p in offer.kubeadm.installs)
        installs = tuple(p for p in installs if not separable or p.name != names["kubeadm"])
    _warn_of_early_start(hop, node, offer, kubelet)
    hop.notes += [
        f"With the kubelet, the repository in {path} is switched to {hop.version.series}."
        for path in offer.sources
    ]
    packages = _packages(hop, node, offer, installs, offer.together.removes, kubelet.path)
    return Delivery(() if "kubectl" in names else kubectl, packages)


def _binaries(node: Node) -> dict[str, Binary]:
    return node.machine.binaries if node.machine else {}


def _offer(hop: HopBuilder, node: Node) -> Offer | None:
    """Return what the package manager can install. None for plain binaries, or after a blocker."""
    if not (manager := manager_of(node, hop.builder.request)):
        return None
    offer = hop.builder.snapshot.offers.get(hop.version, {}).get(node.name)
    if not offer:
        message = f"The snapshot does not say what {manager} can install of {hop.version}."
        hop.block(
            checks.PACKAGES_UNREADABLE,
            node.name,
            message,
            f"Take the snapshot again. {_OR_IN_PLACE}",
        )
    elif offer.problem:
        check, fix = _PROBLEMS[offer.problem.kind]
        message = f"{manager} cannot install {hop.version}: {offer.problem.message}"
        hop.block(check, node.name, message, f"{fix} {_OR_IN_PLACE}")
    return offer if offer and not offer.problem else None


def _packages(
    hop: HopBuilder,
    node: Node,
    offer: Offer,
    installs: Sequence[Package],
    removes: Sequence[str],
    kubelet: str = "",
) -> Packages:
    """Plan a package install, and report what it does beyond Kubernetes' own packages."""
    own = {*(binary.package for binary in _binaries(node).values()), *_COMPANIONS}
    others = [each for each in installs if each.name not in own]
    if removes:
        message = f"Installing {hop.version} would remove {', '.join(removes)}."
        hop.block(
            checks.PACKAGE_CONFLICT,
            node.name,
            message,
            f"Remove those packages first. {_OR_IN_PLACE}",
        )
    if held := [each.name for each in others if each.name in offer.held]:
        message = f"{hop.version} needs another version of {', '.join(held)}, which is held."
        hop.block(
            checks.PACKAGE_HELD,
            node.name,
            message,
            "Upgrade those packages first, or remove the hold.",
        )
    elif others:
        listed = ", ".join(f"{each.name} {each.version}" for each in others)
        message = (
            f"{hop.version} also installs {listed}. kubehop restarts no service for those packages."
        )
        hop.warn(
            checks.PACKAGE_DEPENDENCIES,
            node.name,
            message,
            "To choose when they change, install them first.",
        )
    for path in offer.edited:
        hop.warn(
            checks.PACKAGE_FILE_EDITED,
            node.name,
            f"{path} differs from the packaged file. It is kept in place of the new one.",
            "Move the edit into a drop-in of its own.",
        )
    return Packages(manager_of(node, hop.builder.request), hop.version, tuple(installs), kubelet)


def _warn_of_early_start(hop: HopBuilder, node: Node, offer: Offer, kubelet: Binary) -> None:
    listed = Version.reported(offer.installed.get(kubelet.package, "").rpartition(":")[2])
    if listed and listed > (running := hop.state.running[node.name].kubelet):
        hop.warn(
            checks.KUBELET_AHEAD_ON_DISK,
            node.name,
            f"The package {kubelet.package} is at {listed} while {running} runs, so a restart may "
            "change the kubelet's version without a drain.",
            "Hold the package, and do not restart the kubelet before kubehop upgrades this node.",
        )


def _object_to_owner(hop: HopBuilder, node: Node, kubelet: Binary) -> None:
    hop.block(
        checks.PACKAGED_KUBELET,
        node.name,
        f"The package {kubelet.package} owns {kubelet.path}. kubehop would replace that file, and "
        "the package manager would go on listing the old version.",
        "Hold the package, so that nothing puts the old kubelet back.",
    )
