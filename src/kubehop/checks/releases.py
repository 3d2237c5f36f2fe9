"""Checks of a hop's release: known faults, and the objections of its kubeadm's dry run."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop.model.cluster.snapshot import BinaryAnswers, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check, Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm
from kubehop.releases.catalog import NEWEST, release

MOOT_CHECKS = ("CoreDNSMigration", "CoreDNSUnsupportedPlugins", checks.IMAGE_PULL.name)
"""kubeadm is kept off CoreDNS, and staging pulls the images that will really run."""
_OLD_KUBELETS = "kubelets in this cluster that are too old"
"""kubeadm has no name for this objection, so its own words tell it apart."""


def check_releases(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    for hop in hops:
        version, subject = hop.version, f"kubeadm {hop.version}"
        if not (confirms := [step for step in hop.steps if isinstance(step, Confirm)]):
            continue
        if version.series > NEWEST:
            message = f"kubehop knows releases up to {NEWEST}."
            yield checks.UNKNOWN_RELEASE.blocker(subject, message, "Update kubehop.", hop=version)
        if damage := release(version).damaging.get(version):
            fix = "Choose a later patch."
            yield checks.DAMAGING_RELEASE.blocker(subject, damage, fix, hop=version)
        for objection in snapshot.proofs.get(version, BinaryAnswers()).objections:
            if objection.check in MOOT_CHECKS:
                continue
            yield _check_named(objection.check).finding(
                f"{subject} on {confirms[0].first.node}",
                objection.message,
                "Fix what kubeadm reports.",
                blocks=objection.fatal,
                hop=version,
            )


def without_skew_objections(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot without kubeadm's objections to old kubelets."""
    proofs = {}
    for version, answers in snapshot.proofs.items():
        others = tuple(each for each in answers.objections if _OLD_KUBELETS not in each.message)
        proofs[version] = replace(answers, objections=others)
    return replace(snapshot, proofs=proofs)


def _check_named(name: str) -> Check:
    if name == checks.KUBEADM_POLICY.name:
        return checks.KUBEADM_POLICY
    return checks.kubeadm_preflight(name)
