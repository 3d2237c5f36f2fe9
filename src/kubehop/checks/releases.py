"""What is known against a hop's release, and what its kubeadm said in a dry run."""

from collections.abc import Iterator, Sequence

from kubehop.model.cluster.snapshot import BinaryAnswers, Snapshot
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm
from kubehop.releases.catalog import NEWEST, release

POLICY = "KubeadmPolicy"
"""An objection of kubeadm's that is none of its named checks."""
MOOT_CHECKS = ("CoreDNSMigration", "CoreDNSUnsupportedPlugins", "ImagePull")
"""kubeadm is kept off CoreDNS, and staging pulls the images that will really run."""


def check_releases(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    for hop in hops:
        version, subject = hop.version, f"kubeadm {hop.version}"
        if not (confirms := [step for step in hop.steps if isinstance(step, Confirm)]):
            continue
        if version.series > NEWEST:
            message = f"kubehop knows releases up to {NEWEST}."
            yield Finding(
                "UnknownRelease", subject, message, "Update kubehop.", "blocker", True, version
            )
        if damage := release(version).damaging.get(version):
            fix = "Choose a later patch."
            yield Finding("DamagingRelease", subject, damage, fix, "blocker", True, version)
        for said in snapshot.proofs.get(version, BinaryAnswers()).objections:
            if said.check not in MOOT_CHECKS:
                yield Finding(
                    said.check,
                    f"{subject} on {confirms[0].first.node}",
                    said.message,
                    "Mend what kubeadm names.",
                    severity="blocker" if said.fatal else "warning",
                    waivable=said.check != POLICY,
                    hop=version,
                )
